// What a running server offers: its routes, the fields of the native API, and its metrics.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestServer } from '../cli/harness.js';

/** The paths of the fields in a JSON Schema, and the values of its enumerations. A named schema has paths of its own. */
export function fieldsOf(path: string, schema): string[] {
  if (typeof schema !== 'object') return [];
  const parts = [schema.items, schema.additionalProperties, ...(schema.anyOf ?? []), ...(schema.oneOf ?? [])];
  return [
    ...(schema.$ref ? [`${path}:${schema.$ref.split('/').at(-1)}`] : []),
    ...(schema.enum ?? []).map((value) => `${path}=${value}`),
    ...parts.flatMap((part) => fieldsOf(path, part)),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, field]) => [
      `${path}.${name}`,
      ...fieldsOf(`${path}.${name}`, field),
    ]),
  ];
}

function namesInOpenApi({ paths, components }): string[] {
  const bodyOf = (message) => message?.content?.['application/json']?.schema;
  const operations = Object.entries(paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, each]) => [`${method.toUpperCase()} ${path}`, each]),
    )
    .filter(([, operation]) => !operation['x-internal']);
  const names = new Set<string>(
    operations.flatMap(([route, { parameters = [], requestBody, responses }]) => [
      route,
      ...parameters
        .filter((parameter) => parameter.in !== 'path')
        .flatMap(({ name, schema }) => [`${route} ?${name}`, ...fieldsOf(`${route} ?${name}`, schema)]),
      ...fieldsOf(`${route} body`, bodyOf(requestBody)),
      ...Object.entries(responses).flatMap(([status, response]) =>
        status === 'default' ? fieldsOf('error', bodyOf(response)) : fieldsOf(`${route} ${status}`, bodyOf(response)),
      ),
    ]),
  );
  // The set grows as it is read, until it has every schema that can be reached.
  for (const name of names) {
    const [, id] = /:(\w+)$/.exec(name) ?? [];
    for (const field of fieldsOf(id, components.schemas[id])) names.add(field);
  }
  return [...names];
}

export async function servedNames() {
  const server = TestServer.create();
  const ROUTES_FILE = join(server.dir, 'routes');
  await server.start({ env: { ROUTES_FILE, NODE_OPTIONS: `--import=${new URL('route-probe.js', import.meta.url)}` } });
  await server.reaches(await server.post({}), 'succeeded');
  const metrics = await (await server.read('/metrics')).text();
  return {
    api: namesInOpenApi(await server.get('/openapi.json')),
    route: readFileSync(ROUTES_FILE, 'utf8').match(/^(GET|PUT|POST) \/(ws|debug|metrics|healthz|readyz).*(?<![/*])$/gm),
    metric: metrics.match(/(?<=^# TYPE )\w+/gm),
  };
}
