import { Fragment, type ReactNode } from 'react';
import { GPU } from '../../../src/resources/gpus';
import type { NodeDetail } from '../../api/types';
import { Panel } from '../../parts/layout';
import { JobLink } from '../../parts/links';
import { Use } from '../../parts/meter';
import { Rows, type Column } from '../../parts/rows';
import { Tag, type Tone } from '../../parts/states';
import { exact, figureOf } from '../../parts/words';

type Device = NonNullable<NodeDetail['devices']>[number];

const HEALTHS: Record<Device['health'], readonly [Tone, string]> = {
  healthy: ['good', 'Healthy'],
  drained: ['warn', 'Drained'],
  busy: ['warn', 'Outside use'],
  failed: ['bad', 'Failed'],
};

/** The room on GPUs that the capacity counts, but that are drained or in use from outside. */
export function withheldIn({ devices = [] }: NodeDetail): number {
  return exact(
    devices.reduce((sum, { health, free }) => (health === 'drained' || health === 'busy' ? sum + free : sum), 0),
  );
}

/** Each GPU of a node, with the jobs that hold it. */
export function Devices({ node: { devices = [], tasks } }: { readonly node: NodeDetail }): ReactNode {
  if (devices.length === 0) return null;
  const jobsOn = (device: Device): string[] => [
    ...new Set(tasks.flatMap((task) => (task.devices?.some(({ id }) => id === device.id) ? (task.job ?? []) : []))),
  ];
  const columns: Column<Device>[] = [
    {
      name: 'GPU',
      cell: ({ id, model, memoryBytes }) => (
        <>
          <span title={id}>{id}</span>
          <small>{[model, memoryBytes && figureOf('memory', memoryBytes)].filter(Boolean).join(', ')}</small>
        </>
      ),
    },
    { name: 'In use', cell: ({ free }) => <Use resource={GPU} used={exact(1 - free)} of={1} /> },
    {
      name: 'Jobs',
      spare: 1,
      cell: (device) =>
        jobsOn(device).map((job, index) => (
          <Fragment key={job}>
            {index > 0 && ', '}
            <JobLink id={job} />
          </Fragment>
        )),
    },
    { name: 'Health', width: 120, cell: ({ health }) => <Tag tone={HEALTHS[health][0]}>{HEALTHS[health][1]}</Tag> },
  ];
  return (
    <Panel title="GPUs">
      <Rows name="GPUs" rows={devices} columns={columns} keyOf={({ id }) => id} rowHeight={52} />
    </Panel>
  );
}
