import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import type { Cluster } from './cluster.js';

/** A network between one client and the API server, which a test can break. */
export interface Relay {
  readonly url: string;
  /** Resets the open connections, and each new one until `mend`. */
  cut(): void;
  mend(): void;
  /** The open connections carry nothing more, and neither end is told. */
  silence(): void;
  /** Until `mend`, a connection that has sent this many bytes hears nothing more. */
  loseAnswersAfter(bytes: number): void;
}

export async function startRelay(cluster: Cluster): Promise<Relay> {
  const sockets = new Set<Socket>();
  let isCut = false;
  let mostAnswered = Infinity;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: Number(new URL(cluster.url).port), noDelay: true });
    near.pipe(far).pipe(near);
    near.on('data', () => near.bytesRead > mostAnswered && far.unpipe(near));
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => [near, far].forEach((end) => end.destroy())).on('close', () => sockets.delete(socket));
    }
    if (isCut) cut();
  });
  function cut(): void {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cluster.atEnd(() => {
    server.close();
    cut();
  });
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    cut,
    mend: () => ([isCut, mostAnswered] = [false, Infinity]),
    loseAnswersAfter: (bytes) => (mostAnswered = bytes),
    silence: () => sockets.forEach((socket) => socket.unpipe()),
  };
}
