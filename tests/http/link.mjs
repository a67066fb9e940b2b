// The link between a node and PostgreSQL: a proxy on loopback that fails when it is told to.
import { once } from 'node:events';
import net from 'node:net';
import { atEnd } from './support.mjs';

// One connection.
class Wire {
  carriesBatches = false;
  isSilent = false;
  allowance = Infinity; // How many more bytes reach the server.

  constructor(link, client) {
    this.client = client;
    this.server = net.connect({ port: link.serverPort, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    client.on('data', (bytes) => this.#toServer(bytes)).on('close', () => this.isSilent || this.server.end());
    this.server.on('close', () => this.isSilent || client.end()).on('data', (bytes) => {
      if (this.isSilent) return;
      if (this.carriesBatches && bytes.includes('COMMIT\0') && link.losesAnswer()) this.reset();
      else client.write(bytes);
    });
  }

  #toServer(bytes) {
    this.carriesBatches ||= bytes.includes('akis_begin($');
    if (this.isSilent) return;
    this.server.write(bytes.subarray(0, this.allowance));
    this.allowance -= bytes.length;
    this.isSilent = this.allowance <= 0;
  }

  reset() {
    this.client.resetAndDestroy();
    this.server.destroy();
  }
}

class Link {
  losesAnswer = () => false; // Asked about each answer to a batch's COMMIT.
  #wires = new Set();
  #cut;
  #held = [];

  constructor(serverPort) {
    this.serverPort = serverPort;
  }

  accept(client) {
    client.on('error', () => {});
    if (this.#cut === 'reset') return client.resetAndDestroy();
    if (this.#cut === 'silent') return this.#held.push(client);
    const wire = new Wire(this, client);
    this.#wires.add(wire);
    wire.server.on('close', () => wire.isSilent || this.#wires.delete(wire));
  }

  get committer() {
    return [...this.#wires].findLast((wire) => wire.carriesBatches);
  }

  // Resets the connection for commits and refuses new ones, as a full server does. The others go on.
  dropCommitter() {
    this.#cut = 'reset';
    this.committer.reset();
  }

  // After "silent", neither end of a connection ever hears from the other again. New ones wait.
  cut(how) {
    this.#cut = how;
    for (const wire of this.#wires) {
      if (how === 'silent') wire.isSilent = true;
      else wire.reset();
    }
  }

  heal() {
    this.#cut = undefined;
    for (const client of this.#held.splice(0)) this.accept(client);
  }

  close() {
    this.heal();
    this.cut('reset');
  }
}

export async function link(t, serverPort) {
  const made = new Link(serverPort);
  const listener = net.createServer({ noDelay: true }, (client) => made.accept(client));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  made.port = listener.address().port;
  atEnd(t, async () => {
    listener.close();
    made.close();
  });
  return made;
}
