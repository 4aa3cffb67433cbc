// Version 1 of the timeline: /ws/v1/timeline.
import { toJson, type JsonText } from '../../../history/timeline/json.js';
import { DEFAULT_DOMAIN, type Domain, type Entity, type EntityEvent } from '../../../history/timeline/model.js';
import type { PutFault } from '../../../history/timeline/publish.js';
import { Refusal } from '../../../runtime/callers.js';
import { arrayOf, fieldsOf, listOf, notFound, objectOf } from '../http/answers.js';
import { invalid, isWithin, quote, type Parameters } from '../http/parameters.js';
import { about, type Call, type Route } from '../http/route.js';
import { findEntity } from '../sources/entities.js';
import { DEFAULT_LIMIT, listEntities, windowOf } from './list.js';

const FIELDS = ['events', 'lasteventonly', 'relatedentities', 'primaryfilters', 'otherinfo'] as const;
type Fields = ReadonlySet<(typeof FIELDS)[number]>;

const MOST_DOMAINS = 1000;
const ERROR_CODES: Readonly<Record<PutFault, number>> = {
  'no-start': 1,
  'too-large': 2,
  'reserved-filter': 3,
  denied: 4,
  'no-domain': 5,
  'forbidden-relation': 6,
};

export function timelineRoutes(version: string): Route[] {
  const window = ['limit', 'windowStart', 'windowEnd'];
  return [
    { path: '', answer: () => about('Timeline API', version) },
    { path: '', method: 'POST', answer: putEntities },
    { path: '/domain', method: 'PUT', answer: putDomain },
    { path: '/domain', takes: ['owner', 'limit'], answer: listDomains },
    { path: '/domain/:id', answer: readDomain },
    {
      path: '/:type',
      takes: [...window, 'fromId', 'fromTs', 'primaryFilter', 'secondaryFilter', 'fields'],
      answer({ archive, query, path: { type = '' } }) {
        const fields = fieldsAskedIn(query);
        const entities = listEntities(archive, type, query, fields.has('relatedentities'));
        return listOf(entities, (entity) => shapeOfEntity(entity, fields), 'entities');
      },
    },
    {
      path: '/:type/events',
      takes: [...window, 'entityId', 'eventType'],
      answer: (call) => listOf(eventsByEntity(call), (text) => text, 'events'),
    },
    {
      path: '/:type/:id',
      takes: ['fields'],
      async answer({ archive, query, path: { type = '', id = '' } }) {
        const fields = fieldsAskedIn(query);
        return shapeOfEntity((await findEntity(archive, type, id)) ?? notFound(`${quote(type)} entity`, id), fields);
      },
    },
  ];
}

/** The guard has refused a put that has no caller. */
function publisherOf({ archive }: Call): string {
  if (archive.user === undefined) throw new Error('a put has passed the guard with no caller');
  return archive.user;
}

async function putEntities(call: Call): Promise<JsonText> {
  const refused = await call.archive.write('putEntities', { publisher: publisherOf(call), body: call.body });
  const errors = refused.map(({ type, id, fault }) => ({
    entity: id,
    entitytype: type,
    errorcode: ERROR_CODES[fault],
  }));
  return JSON.stringify({ errors });
}

async function putDomain(call: Call): Promise<JsonText> {
  const isStored = await call.archive.write('putDomain', { publisher: publisherOf(call), body: call.body });
  if (!isStored) throw new Refusal('forbidden', 'Only its owner may replace a domain');
  return toJson({ errors: [] });
}

/** Only its owner may see who has access to a domain. */
async function listDomains({ archive, query }: Call): Promise<JsonText> {
  const [owner, limit] = [query.text('owner') ?? archive.user, query.limit(MOST_DOMAINS)];
  if (limit > MOST_DOMAINS) throw invalid('limit', `must be at most ${MOST_DOMAINS}`);
  const isOwn = owner !== undefined && owner === archive.user;
  const domains = isOwn ? await archive.readPublished('listDomains', { owner, limit }) : [];
  return JSON.stringify({ domains: domains.map(shapeOfDomain) });
}

async function readDomain({ archive, path: { id = '' } }: Call): Promise<JsonText> {
  const { user: owner, cluster } = archive;
  const open = { id, description: '', owner: '', readers: '*', writers: '*', createdAt: cluster, modifiedAt: cluster };
  if (id === DEFAULT_DOMAIN) return toJson(shapeOfDomain(open));
  const [domain] = owner === undefined ? [] : await archive.readPublished('listDomains', { owner, id, limit: 1 });
  return toJson(shapeOfDomain(domain ?? notFound('domain', id)));
}

async function* eventsByEntity({ archive, query, path: { type = '' } }: Call): AsyncIterable<JsonText> {
  const [limit, window, types] = [query.limit(DEFAULT_LIMIT), windowOf(query), query.list('eventType')];
  for (const id of new Set(query.list('entityId'))) {
    const entity = await findEntity(archive, type, id);
    if (entity === undefined) continue;
    const events = entity.events.filter(
      (event) => isWithin(event.at, ...window) && (types?.includes(event.type) ?? true),
    );
    yield fieldsOf({ entity: toJson(entity.id), entitytype: toJson(type), events: shapeOfEvents(events, limit) });
  }
}

function fieldsAskedIn(query: Parameters): Fields {
  return new Set(query.choices('fields', FIELDS) ?? FIELDS);
}

function shapeOfEntity(entity: Entity, fields: Fields): JsonText {
  const { events, primaryFilters, info, related } = entity;
  const shown = fields.has('events') ? Infinity : Number(fields.has('lasteventonly'));
  return fieldsOf({
    entitytype: toJson(entity.type),
    entity: toJson(entity.id),
    starttime: toJson(entity.startedAt),
    domain: toJson(entity.domain),
    events: shown > 0 ? shapeOfEvents(events, shown) : undefined,
    primaryfilters: fields.has('primaryfilters')
      ? objectOf(Array.from(primaryFilters, ([key, values]) => [key, arrayOf(values)]))
      : undefined,
    otherinfo: fields.has('otherinfo') ? objectOf(info) : undefined,
    relatedentities: fields.has('relatedentities') ? JSON.stringify(Object.fromEntries(related)) : undefined,
  });
}

function shapeOfEvents(events: readonly EntityEvent[], most: number): JsonText {
  const shape = ({ type, at, info }: EntityEvent): JsonText =>
    fieldsOf({ timestamp: toJson(at), eventtype: toJson(type), eventinfo: objectOf(info) });
  return arrayOf(events.slice(0, most).map(shape));
}

function shapeOfDomain({ createdAt, modifiedAt, ...rest }: Domain): object {
  return { ...rest, createdtime: createdAt, modifiedtime: modifiedAt };
}
