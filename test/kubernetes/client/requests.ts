import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect, resourcePath, type Client } from '../../../src/backends/kubernetes/client/index.js';
import { needsPrograms } from '../../support/programs.js';
import { MAIN } from '../support/allot.js';
import { eventually, type Cluster } from '../support/index.js';
import { configMap, creation, open, openRelayed } from './clients.js';

async function whoIs(client: Client) {
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return (await client.request({ method: 'POST', path, body: {} })).status.userInfo.username;
}

export function requestTests(cluster: Cluster, carol: { cert: string; key: string }) {
  const as = async (user: object) => (await open({ kubeconfig: cluster.writeKubeconfig(user) })).client;

  test('each of a burst of writes is made once, through GOAWAYs and a low limit on streams', async () => {
    await cluster.namespace('burst');
    const client = await as({ token: cluster.tokenOf('admin') });
    await Promise.all(Array.from({ length: 400 }, (_, i) => client.send(creation('burst', `c${i}`))));
    expect(await cluster.list('v1', 'ConfigMap', 'burst')).toHaveLength(400);
  });

  test("a refusal has the server's status, reason and words", async () => {
    await expect(cluster.get(configMap('default', 'a b?'))).rejects.toMatchObject({
      status: 404,
      reason: 'NotFound',
      message: 'configmaps "a b?" not found',
      mayHaveHappened: false,
    });
    for (const name of ['', '..', 'a/exec']) expect(() => resourcePath('v1', 'pods', 'a', name)).toThrow('not a valid');
  });

  test('a throttled request is sent again', async () => {
    const apiVersion = 'flowcontrol.apiserver.k8s.io/v1';
    const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
    const rule = {
      subjects: [{ kind: 'User', user: { name: 'bob' } }],
      resourceRules: [{ verbs: ['*'], apiGroups: ['*'], resources: ['*'], clusterScope: true }],
    };
    const metadata = { name: 'narrow' };
    await cluster.create(
      { apiVersion, kind: 'PriorityLevelConfiguration', metadata, spec: { type: 'Limited', limited } },
      { apiVersion, kind: 'FlowSchema', metadata, spec: { priorityLevelConfiguration: metadata, rules: [rule] } },
    );
    const client = await as({ token: cluster.tokenOf('bob') });
    const answers: unknown[] = [];
    await eventually(async () => {
      answers.push(...(await Promise.all(Array.from({ length: 12 }, () => whoIs(client).catch(String)))));
      const metrics = await text(await cluster.admin.stream({ path: '/metrics' }));
      expect(/rejected_requests_total\{flow_schema="narrow"/.test(metrics)).toBe(true);
    });
    expect(new Set(answers)).toEqual(new Set(['bob']));
  });

  test('a token file is read again once its token is refused', async () => {
    const client = await as({ tokenFile: cluster.write('token', 'expired') });
    await expect(whoIs(client)).rejects.toMatchObject({ status: 401 });
    cluster.write('token', `${cluster.tokenOf('alice')}\n`);
    expect(await whoIs(client)).toBe('alice');
  });

  test('a plugin is asked again once its token is refused, and may give a certificate', async () => {
    const issue = (status: object) =>
      cluster.write('issued', JSON.stringify({ status: { expirationTimestamp: '2999-01-01T00:00:00Z', ...status } }));
    const client = await as({ exec: { command: 'cat', args: [issue({ token: 'revoked' })] } });
    await expect(whoIs(client)).rejects.toMatchObject({ status: 401 });
    issue({ clientCertificateData: carol.cert, clientKeyData: carol.key });
    expect(await whoIs(client)).toBe('carol');
  });

  const V1 = 'client.authentication.k8s.io/v1';
  /** A plugin that runs the script, and then gives alice's token. It lies beside the kubeconfig. */
  function plugin(name: string, script: string, more: object = {}, status: object = {}) {
    const answer = { apiVersion: V1, kind: 'ExecCredential', status: { token: cluster.tokenOf('alice'), ...status } };
    chmodSync(
      cluster.write(name, `#!/bin/sh\ncd ${cluster.dir}\n${script}\necho '${JSON.stringify(answer)}'\n`),
      0o700,
    );
    return cluster.writeKubeconfig({ exec: { apiVersion: V1, command: `./${name}`, ...more } });
  }
  const written = (name: string) => readFileSync(`${cluster.dir}/${name}`, 'utf8');

  test('a plugin is told of the cluster, and has no input to wait for', async () => {
    const more = { provideClusterInfo: true, env: [{ name: 'TARGET', value: 'info' }] };
    const kubeconfig = plugin('informed', 'cat; echo "$KUBERNETES_EXEC_INFO" > $TARGET; echo visit me >&2', more);
    const { client, logged } = await open({ kubeconfig });
    expect(await whoIs(client)).toBe('alice');
    const ca = readFileSync(cluster.caFile, 'base64');
    expect(JSON.parse(written('info'))).toEqual({
      kind: 'ExecCredential',
      apiVersion: V1,
      spec: { interactive: false, cluster: { server: cluster.url, 'certificate-authority-data': ca, config: null } },
    });
    expect(logged.join()).toContain('visit me');
  });

  test('a plugin that hangs is stopped with all that it started, and is asked again later', async () => {
    const script = 'if [ -e hang ]; then echo stuck >&2; sleep 600 & echo $! > sleeper; wait; fi';
    const kubeconfig = plugin('hanging', script, {}, { token: 'revoked' });
    const { client, logged } = await open({ kubeconfig, pluginTimeoutMs: 2000 });
    cluster.write('hang', '');
    const hurried = client.request({ path: '/api', signal: AbortSignal.timeout(500) });
    await expect(hurried).rejects.toBeInstanceOf(Error);
    expect(logged.join()).not.toContain('gave no answer');
    await expect(whoIs(client)).rejects.toMatchObject({ status: 401 });
    expect(logged.join()).toContain('hanging gave no answer in 2 s, and was stopped: stuck');
    const stat = `/proc/${written('sleeper').trim()}/stat`;
    await eventually(() => expect(existsSync(stat) && !readFileSync(stat, 'utf8').includes(') Z ')).toBe(false));
    plugin('hanging', '');
    expect(await whoIs(client)).toBe('alice');
  });

  test("a command's plugin may prompt at a terminal, and says so when there is none", async (context) => {
    needsPrograms(['script'], 'install util-linux')(context);
    const script = 'printf "PIN: " >&2; read pin; echo "$pin $KUBERNETES_EXEC_INFO" > typed';
    const kubeconfig = plugin('prompting', script, { interactiveMode: 'Always' });
    const command = `${process.execPath} ${MAIN} submit --image busybox --dry-run -- true`;
    const options = { env: { KUBECONFIG: kubeconfig, ALLOT_HOME: `${cluster.dir}/none` }, reject: false };
    expect((await execa('sh', ['-c', command], options)).stderr).toContain('standard input is not a terminal');
    const { stdout } = await execa('script', ['-qec', command, '/dev/null'], { ...options, input: '1234\n' });
    expect(stdout).toContain('PIN: ');
    expect(written('typed')).toMatch(/^1234 .*"interactive":true/);
  });

  test('KUBECONFIG may list several files, absent and empty ones too', async () => {
    const own = { 'client-certificate': cluster.write('c.crt', carol.cert), 'client-key': 'c.key' };
    cluster.write('c.key', carol.key);
    const files = [
      `${cluster.dir}/absent`,
      cluster.write('blank', ''),
      cluster.writeKubeconfig(own, 'team'),
      cluster.kubeconfigOf('alice'),
    ];
    vi.stubEnv('KUBECONFIG', files.join(':'));
    onTestFinished(() => void vi.unstubAllEnvs());
    const { client } = await open({});
    expect([await whoIs(client), client.namespace]).toEqual(['carol', 'team']);
  });

  test('a kubeconfig that cannot be used is named, with the cause', async () => {
    const failures = [
      [`${cluster.dir}/absent`, 'no such file'],
      [cluster.write('empty', '{}'), 'names no cluster'],
      [cluster.write('comment', '# nothing\r\n'), 'names no cluster'],
      [cluster.write('token', 'sesame'), 'is not a kubeconfig$'],
      [cluster.write('broken', 'token: sesame\nusers: a: b\n'), 'line 2 is not valid YAML$'],
      [cluster.writeKubeconfig({}, undefined, cluster.etcdUrl), 'not an https:// URL'],
      [cluster.writeKubeconfig({ exec: { command: 'sh', args: ['-c', 'echo log in >&2; exit 1'] } }), 'log in'],
      [cluster.writeKubeconfig({ exec: { command: './absent', installHint: 'Get it' } }), 'was not found\nGet it'],
      [cluster.writeKubeconfig({ exec: { command: 'echo', args: ['sesame'] } }), 'not print an ExecCredential$'],
    ];
    for (const [kubeconfig, cause] of failures) {
      await expect(connect({ kubeconfig })).rejects.toThrow(new RegExp(`kubeconfig ${kubeconfig}: .*${cause}`));
    }
  });

  test('a server with an unknown certificate is sent nothing', async () => {
    const strange = Object.create(cluster, { caFile: { value: cluster.write('other.crt', carol.cert) } });
    const { client } = await open({ kubeconfig: strange.writeKubeconfig({ token: cluster.tokenOf('alice') }) });
    await expect(whoIs(client)).rejects.toMatchObject({
      message: expect.stringContaining('certificate'),
      mayHaveHappened: false,
    });
  });

  test('a read-only client asks for reviews, and writes nothing', async () => {
    const { client } = await open({ kubeconfig: cluster.kubeconfig, readOnly: true });
    expect(await whoIs(client)).toBe('admin');
    await expect(client.send({ ...creation('default', 'no'), ungated: true })).rejects.toThrow('read-only');
    expect(await cluster.find(configMap('default', 'no'))).toBeUndefined();
  });

  test('writes wait at a shut gate, and can be called off there', async () => {
    const client = await as({ token: cluster.tokenOf('admin') });
    client.allowWritesUntil(performance.now());
    const caller = new AbortController();
    const held = client.send(creation('default', 'held'));
    const dropped = client.send({ ...creation('default', 'dropped'), signal: caller.signal });
    await client.send({ ...creation('default', 'ungated'), ungated: true });
    expect(await cluster.find(configMap('default', 'held'))).toBeUndefined();
    caller.abort();
    await expect(dropped).rejects.toMatchObject({ status: 0, mayHaveHappened: false });

    client.allowWritesUntil(performance.now() + 30_000, 1000);
    await held;
    expect(await cluster.find(configMap('default', 'dropped'))).toBeUndefined();
  });

  test('a silent connection is given up, and its write is in doubt', async () => {
    const { client, relay } = await openRelayed(cluster, { pingEveryMs: 400 });
    // Until a request has left the connection open: the server may answer any with GOAWAY.
    await eventually(async () => {
      await client.send({ path: '/version' });
      relay.silence();
      const write = client.send({ ...creation('default', 'doubt'), query: { dryRun: 'All' } });
      await expect(write).rejects.toMatchObject({ status: 0, mayHaveHappened: true });
    });
    expect(await whoIs(client)).toBe('admin');
  });

  test('a request has a time-out', async () => {
    const watch = { path: '/api/v1/nodes', query: { watch: true }, timeoutMs: 100 };
    await expect(cluster.admin.request(watch)).rejects.toThrow('it took too long');
  });
}
