// Converts Alibaba's cluster-trace-gpu-v2023 to the CSV files that `allot replay` reads.
import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';

export type Row = Record<string, string>;

const sizeOf = (row: Row): Row => ({ cpus: `${row.cpu_milli}m`, memory: `${row.memory_mib}Mi` });

function nodeOf(row: Row): object {
  return { name: row.sn, ...sizeOf(row), gpus: row.gpu, gpu_model: row.model };
}

export function gpusOf(pod: Row): number {
  return (Number(pod.num_gpu) * Number(pod.gpu_milli)) / 1000;
}

export function requestOf(pod: Row): object {
  return { ...sizeOf(pod), gpus: gpusOf(pod), gpu_model: pod.gpu_spec };
}

/** A pod that was never scheduled gets no run time, so that the replay counts it as skipped. */
function jobOf(row: Row): object {
  return {
    job: row.name,
    submitted: row.creation_time,
    runtime: row.scheduled_time ? Number(row.deletion_time) - Number(row.scheduled_time) : '',
    queue: row.qos,
    ...requestOf(row),
  };
}

export function readCsv(path: string): Row[] {
  return parse<Row>(readFileSync(path), { columns: true });
}

/** Of a pod list or a node list. */
export function convertAlibaba(path: string): string {
  return stringify(
    readCsv(path).map((row) => ('sn' in row ? nodeOf(row) : jobOf(row))),
    { header: true },
  );
}
