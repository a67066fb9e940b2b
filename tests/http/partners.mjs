// Partners for tests of named connections: a private CA, TLS servers, a proxy and a token server.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { probe } from './calling.mjs';
import { straight } from './definitions.mjs';
import { mock, tempFolder } from './support.mjs';

// Gives `issue(name, issuer)`, which gives { cert, key } for 127.0.0.1. Without an issuer it is a CA.
export function certificates(t) {
  const cwd = tempFolder(t);
  return (name, issuer) => {
    const signed = issuer ? ['-CA', `${issuer}.crt`, '-CAkey', `${issuer}.key`, '-addext', 'subjectAltName=IP:127.0.0.1'] : [];
    execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', `/CN=${name}`,
      '-keyout', `${name}.key`, '-out', `${name}.crt`, ...signed], { cwd, stdio: 'ignore' });
    return { cert: fs.readFileSync(`${cwd}/${name}.crt`, 'utf8'), key: fs.readFileSync(`${cwd}/${name}.key`, 'utf8') };
  };
}

async function listen(t, server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

// Answers with the name in the client's certificate.
export async function tlsPartner(t, options) {
  const calls = [];
  const server = https.createServer(options, ({ socket, headers }, response) => {
    calls.push({ socket, headers });
    response.end(JSON.stringify({ who: socket.getPeerCertificate().subject?.CN ?? 'nobody' }));
  });
  return { calls, url: `https://${await listen(t, server)}` };
}

// Tunnels to that one partner, for the user and password in `login`.
export async function tunnel(t, partner, login) {
  const asked = [];
  const { host, port } = new URL(partner.url);
  const server = http.createServer().on('connect', (request, socket) => {
    asked.push(request);
    if (request.url !== host || request.headers['proxy-authorization'] !== `Basic ${btoa(login)}`) {
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
      return;
    }
    const onward = net.connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    onward.on('error', () => {}).pipe(socket.on('close', () => onward.destroy())).pipe(onward);
  });
  return { asked, address: await listen(t, server) };
}

// Accepts connections, and never speaks.
export const silent = (t) => listen(t, net.createServer());

export async function closedPort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

// Grants "fetched+token/1", then 2, and so on. `change(call)` may give another answer, or more members.
export async function tokenServer(t, change = () => {}) {
  const server = await mock(t, async (call) => {
    const access_token = `fetched+token/${server.calls.length}`;
    const changed = await change(call);
    return changed?.status ? changed : { body: { access_token, token_type: 'bearer', expires_in: 3600, ...changed } };
  });
  server.oauth2 = { tokenUrl: `${server.url}/token`, clientId: 'akis', clientSecret: 'client-s3cr3t' };
  return server;
}

// The workflow "w" makes one HTTP call, whose config is its data's `task`. `ask` gives the response.
export const asking = straight('w', [probe('r', 'http', {}, 'Object.assign(task, data.task);')]);
export const ask = async (akis, task) => (await akis.start('w', { task })).json.attributes.r;
