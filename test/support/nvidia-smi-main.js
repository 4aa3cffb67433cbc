// Answers as `nvidia-smi` does, for the cards in the JSON file that is its first argument.
import { appendFileSync, readFileSync } from 'node:fs';

const [file, ...args] = process.argv.slice(2);
const { cards, failure, hangs, isOldDriver } = JSON.parse(readFileSync(file, 'utf8'));
appendFileSync(`${file}.calls`, `${process.pid}\n`);

const busOf = (index) => `0000:${(0x18 + index).toString(16)}:00.0`;
const lostLine = (index) => `Unable to determine the device handle for gpu ${busOf(index)}: Unknown Error`;
const fieldsOf = (flag) =>
  args
    .find((arg) => arg.startsWith(`${flag}=`))
    ?.slice(flag.length + 1)
    .split(',');

function list() {
  const lines = cards.flatMap(({ name, uuid, isLost, slices = [] }, index) =>
    isLost
      ? lostLine(index)
      : [
          `GPU ${index}: ${name} (UUID: ${uuid})`,
          ...slices.map(({ profile, uuid }, at) => `  MIG ${profile.padEnd(11)} Device  ${at}: (UUID: ${uuid})`),
        ],
  );
  return [cards.some(({ isLost }) => isLost) ? 255 : 0, ...lines];
}

function valuesOf({ uuid, name, totalMib, usedMib, slices, needsReset }, index) {
  const memory = (mib) => (slices ? '[Insufficient Permissions]' : mib);
  return {
    ...{ index, uuid, name, 'memory.total': memory(totalMib), 'memory.used': memory(usedMib) },
    pstate: needsReset ? '[GPU requires reset]' : 'P0',
    ...(!isOldDriver && { 'mig.mode.current': slices ? 'Enabled' : 'Disabled' }),
  };
}

function query() {
  const [ofCards, ofProcesses] = [fieldsOf('--query-gpu'), fieldsOf('--query-compute-apps')];
  const unknown = ofCards?.find((field) => !(field in valuesOf({}, 0)));
  if (unknown) return [2, `Field "${unknown}" is not a valid field to query.`];
  const only = args.includes('-i') ? args[args.indexOf('-i') + 1] : undefined;
  const chosen = [...cards.entries()].filter(([index]) => (only ?? String(index)) === String(index));
  if (chosen.length === 0) return [6, 'No devices were found'];
  const lost = chosen.find(([, { isLost }]) => isLost);
  if (lost) return [255, lostLine(lost[0])];
  const rows = chosen.flatMap(([index, card]) =>
    ofCards
      ? valuesOf(card, index)
      : (card.processes ?? []).map(({ pid, usedMib }) => ({ gpu_uuid: card.uuid, pid, used_memory: usedMib })),
  );
  return [0, ...rows.map((row) => (ofCards ?? ofProcesses).map((field) => row[field]).join(', '))];
}

if (hangs) setTimeout(() => undefined, 60_000);
else {
  const [code, ...lines] = failure ? [18, failure] : args[0] === '-L' ? list() : query();
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
  process.exitCode = code;
}
