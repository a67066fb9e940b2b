// Many connections that send requests written out beforehand, at a small part of what node:http costs.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';

class Connection {
  constructor(port) {
    this.socket = net.connect({ port, host: '127.0.0.1', noDelay: true }).setEncoding('latin1');
    this.socket.on('error', (error) => this.fail?.(error)).on('data', (text) => this.take(text));
    this.socket.on('close', () => this.fail?.(new Error('the server closed a connection without an answer')));
  }

  send(parts) {
    this.text = '';
    this.socket.cork();
    for (const part of parts) this.socket.write(part);
    this.socket.uncork();
    return new Promise((answer, fail) => Object.assign(this, { answer, fail }));
  }

  take(text) {
    const [head, body] = (this.text += text).split('\r\n\r\n');
    if (body === undefined || body.length < head.match(/content-length: (\d+)/i)[1]) return;
    if (/connection: close/i.test(head)) this.socket.destroy();
    this.answer({ status: Number(head.slice(9, 12)), head, body });
  }
}

export class Crowd {
  idle = [];

  constructor(port) {
    this.port = port;
  }

  async open(count) {
    while (this.idle.length < count) await once(this.idle[this.idle.push(new Connection(this.port)) - 1].socket, 'connect');
  }

  // Takes the connection that has been idle the longest, or else a new one: a request never waits for another.
  async post(path, ...body) {
    const connection = this.idle.shift() ?? new Connection(this.port);
    const length = body.reduce((sum, part) => sum + part.length, 0);
    const head = `POST ${path} HTTP/1.1\r\nHost: 127.0.0.1:${this.port}\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\n\r\n`;
    const answer = await connection.send([head, ...body]);
    if (answer.status === 503) assert.match(answer.head, /retry-after: \d/i);
    if (!connection.socket.destroyed) this.idle.push(connection);
    return answer;
  }

  close() {
    for (const { socket } of this.idle) socket.destroy();
  }
}
