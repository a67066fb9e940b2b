// JSON over kept-alive connections, with a small part of the delay and the CPU time that fetch takes.
import assert from 'node:assert/strict';
import http from 'node:http';

const TIMEOUT_MS = 120_000;
const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 1024 });

// `route` is a path, which a method may precede. Without one it is a POST if there is a body.
// `onSocket` is given the connection just before the request is written to it.
export async function request(port, route, body, { headers, onSocket } = {}) {
  const [path, method = body ? 'POST' : 'GET'] = route.split(' ').reverse();
  headers = { accept: 'application/json', ...(body && { 'content-type': 'application/json' }), ...headers };
  const [status, text] = await new Promise((resolve, reject) => {
    const sent = http.request({ host: '127.0.0.1', port, path, method, headers, agent, timeout: TIMEOUT_MS }, (response) => {
      let text = '';
      response.setEncoding('utf8').on('data', (chunk) => (text += chunk));
      response.on('end', () => resolve([response.statusCode, text])).on('error', reject);
    });
    sent.on('timeout', () => sent.destroy(new Error(`${route}: no answer`))).on('error', reject);
    if (onSocket) sent.on('socket', onSocket);
    sent.end(body && JSON.stringify(body));
  });
  assert(status < 300, `${route}: ${status} ${text}`);
  return text && JSON.parse(text);
}
