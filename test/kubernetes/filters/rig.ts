// An engine and its filters, fed objects as the watches would feed them. A placed pod stays unbound until told.
import { Filters } from '../../../src/backends/kubernetes/filters/index.js';
import * as model from '../../../src/backends/kubernetes/volumes/model.js';
import { parseConfiguration } from '../../../src/config/index.js';
import { Engine } from '../../../src/engine/index.js';

const STORAGE_KINDS = {
  PersistentVolumeClaim: [model.claimOf, 'replaceClaim'],
  PersistentVolume: [model.volumeOf, 'replaceVolume'],
  StorageClass: [model.classOf, 'replaceClass'],
  CSIStorageCapacity: [model.capacityOf, 'replaceCapacity'],
  VolumeAttachment: [model.attachmentOf, 'replaceAttachment'],
  CSIDriver: [model.nameIfReportsCapacity, 'replaceDriver'],
  CSINode: [model.limitsOf, 'replaceLimits'],
};
const APPLICATION = 'all';
export const keyOf = ({ kind, metadata }) => `${kind}/${metadata.name}`;

/** Filters, and the objects that they have been told of. A pod's UID is its name. */
export class View {
  readonly filters = new Filters(() => (this.hasNews = true));
  readonly objects = new Map();
  hasNews = false;
  private readonly kept = new Map();

  set(object) {
    const raw = { ...object, metadata: { ...object.metadata, uid: object.metadata.name } };
    this.objects.set(keyOf(raw), raw);
    if (raw.kind in STORAGE_KINDS) this.replace(raw, STORAGE_KINDS[raw.kind][0](raw));
    else this.filters[`set${raw.kind}`](raw);
  }

  remove(object) {
    this.objects.delete(keyOf(object));
    if (object.kind in STORAGE_KINDS) this.replace(object, undefined);
    else this.filters[`remove${object.kind}`](object.metadata.name);
  }

  all(kind: string) {
    return [...this.objects.values()].filter((object) => object.kind === kind);
  }

  refusal(pod: string, node: string) {
    return this.filters.refusal(this.filters.constraintFor({ application: APPLICATION, key: pod }), node, 'allocate');
  }

  private replace(object, kept) {
    this.filters.storage[STORAGE_KINDS[object.kind][1]](this.kept.get(keyOf(object)), kept);
    this.kept.set(keyOf(object), kept);
  }
}

/** Room never runs out, so only the filters keep a pod waiting. */
export class Rig extends View {
  readonly engine = new Engine(parseConfiguration('').configuration, { constraints: this.filters });

  constructor() {
    super();
    this.engine.submit({ id: APPLICATION, user: 'alice', tags: { namespace: 'all' } });
  }

  override set(object) {
    const isNew = !this.objects.has(keyOf(object));
    super.set(object);
    const ask = { application: APPLICATION, key: object.metadata.name };
    if (isNew && object.kind === 'Node') this.engine.addNode({ id: ask.key, capacity: { pods: 1000 } });
    if (isNew && object.kind === 'Pod' && object.spec.nodeName === undefined) {
      this.engine.ask({ ...ask, resources: { pods: 1 }, constraint: this.filters.constraintFor(ask) });
    }
  }

  override remove(object) {
    const { name } = object.metadata;
    if (object.kind === 'Node') {
      for (const pod of this.placed()) if (this.nodeOf(pod) === name) this.failBind(pod);
      this.engine.removeNode(name);
      for (const pod of this.all('Pod')) if (pod.spec.nodeName === name) this.filters.restore(pod.metadata.name);
    }
    super.remove(object);
    if (object.kind === 'Pod') this.engine.release(APPLICATION, name);
  }

  /** Resolves to the next placement, or to nothing once the engine is idle. */
  async step() {
    for (;;) {
      await Promise.resolve();
      if (this.hasNews) this.filters.settle(this.engine);
      this.hasNews = false;
      const isIdle = this.engine.schedule(1);
      this.engine.takeEvents();
      const start = this.engine.takeDecisions().find(({ kind }) => kind === 'start');
      await Promise.resolve();
      if (start !== undefined || (isIdle && !this.hasNews)) return start;
    }
  }

  nodeOf({ metadata }) {
    return this.engine.askOf(APPLICATION, metadata.name)?.node;
  }

  waiting() {
    return this.all('Pod').filter((pod) => pod.spec.nodeName === undefined && this.nodeOf(pod) === undefined);
  }

  placed() {
    return this.all('Pod').filter((pod) => pod.spec.nodeName === undefined && this.nodeOf(pod) !== undefined);
  }

  choicesOf({ metadata }) {
    return this.filters.placementOf(metadata.name).choices;
  }

  failBind({ metadata }) {
    this.engine.returnToPending(APPLICATION, metadata.name);
  }

  /** The objects that binding a placed pod would change, as they would then be. */
  writesFor(pod) {
    const ofClaims = this.choicesOf(pod).map(({ claim: { namespace, name }, volume, node }) => {
      const raw = this.objects.get(
        volume === undefined ? `PersistentVolumeClaim/${name}` : `PersistentVolume/${volume}`,
      );
      if (volume !== undefined) return { ...raw, spec: { ...raw.spec, claimRef: { namespace, name } } };
      return { ...raw, metadata: { ...raw.metadata, annotations: { [model.SELECTED_NODE]: node } } };
    });
    return [...ofClaims, { ...pod, spec: { ...pod.spec, nodeName: this.nodeOf(pod) } }];
  }

  /** New filters that remember nothing, and see every placed pod as bound. */
  afresh(): View {
    const view = new View();
    const objects = new Map(this.objects);
    for (const object of this.placed().flatMap((pod) => this.writesFor(pod))) objects.set(keyOf(object), object);
    for (const object of objects.values()) view.set(object);
    return view;
  }
}
