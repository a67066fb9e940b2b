// Shorthands for the tests of views, functions and extensions.
import { component, finish, manual, output, workflow } from './definitions.mjs';

// A script task whose output is `expression`, over `context`.
export const gives = (expression) => ({ mapping: output(`return { data: ${expression} };`) });

export const fn = (key, attributes, version) => component('sys-functions', key, { scope: 'D', ...attributes }, version);
export const extension = (key, type, scope, task, version) => component('sys-extensions', key, { type, scope, task }, version);
export const view = (key, attributes, version) => component('sys-views', key, { type: 1, content: { is: key }, ...attributes }, version);
export const allow = (role) => [{ role, grant: 'allow' }];
export const as = (role) => ({ headers: { role } });

// Waits, and takes data through "write" until "end".
export const idle = (key, more, state) =>
  workflow(key, { wait: { transitions: [manual('write', '$self'), manual('end', 'done')], ...state }, done: finish }, more);

export const callOn = (akis, name, options) => akis.send(`/api/v1/test/functions/${name}`, options);
export const post = (body, headers) => ({ method: 'POST', body, headers });
