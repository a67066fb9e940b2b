// The least that gives a peer an HTTP API: /NAME/ID calls routes[NAME](ID, body), and answers with its result.
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { stepsDone } from './steps.mjs';

export const FRONT_PORT = 9081;

async function answer(routes, request) {
  const [, name, id] = request.url.split('/');
  try {
    const result = await routes[name](id, request.method === 'POST' ? await json(request) : undefined);
    return name === 'submit' || name === 'park' ? [202, { id }] : [200, result ?? null];
  } catch (error) {
    return [500, { error: `${error} ${error.cause ?? ''}` }];
  }
}

export function serve(routes) {
  const all = { ...routes, steps: stepsDone };
  const server = http.createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const [status, result] = await answer(all, request);
    const body = JSON.stringify(result);
    response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) }).end(body);
  });
  server.listen(FRONT_PORT, '127.0.0.1');
}
