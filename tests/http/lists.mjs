// What the tests of lists share.
import { assert, until } from './support.mjs';

export const EVERY_OPERATOR = ['eq', 'neq', 'gt', 'gte', 'lt', 'lte', 'between', 'contains', 'startsWith', 'endsWith', 'in', 'nin', 'isNull', 'includes'];
export const searchable = (more) => ({ 'x-filterOperators': EVERY_OPERATOR, 'x-sortable': true, ...more });

// A parameter that is an object is sent as JSON.
export function list(server, flow, parameters = {}, options) {
  const query = Object.entries(parameters).map(([name, value]) => [name, typeof value === 'object' ? JSON.stringify(value) : value]);
  return server.send(`/api/v1/${server.domain}/workflows/${flow}/instances?${new URLSearchParams(query)}`, options);
}

export async function items(...args) {
  const answer = await list(...args);
  assert.equal(answer.status, 200, `${JSON.stringify(args[2])}: ${answer.text}`);
  return answer.json.items;
}

export const keys = async (...args) => (await items(...args)).map(({ key }) => key).join(' ');

// Starts an instance for each member, in order, under that business key. Text is sent as it is.
export async function fill(server, flow, instances, options) {
  for (const [key, data] of Object.entries(instances)) {
    await server.begin(flow, `{"key":${JSON.stringify(key)},"attributes":${typeof data === 'string' ? data : JSON.stringify(data)}}`, options);
  }
}

export const indexed = (server, count) =>
  until(() => server.sql('SELECT count(path), count(filled_to) FROM fields') === `${count}|0`);

// Restarts the server with older copies of an instance: k1, k2 and so on. `data` is SQL over `n`.
export async function multiply(server, which, count, data) {
  await server.stop();
  const columns = Object.keys(server.rows('SELECT * FROM instances LIMIT 1')[0])
    .filter((name) => !['id', 'key', 'created_at', 'data'].includes(name));
  const id = `CAST(CAST(2000000000000000 - n AS text) AS ${server.store === 'sqlite' ? 'BLOB' : 'bytea'})`;
  server.sql(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
    INSERT INTO instances (id, key, created_at, data, ${columns})
    SELECT ${id}, 'k' || n, created_at - 1 - n / 3, ${data}, ${columns} FROM instances, numbers WHERE ${which}`);
  await server.up();
}
