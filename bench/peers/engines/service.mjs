// What the peers share: each has a Node.js program in ../services/, which holds its workflows.
import { here } from '../../support.mjs';
import { request } from '../client.mjs';
import { FRONT_PORT } from '../services/front.mjs';

export const NO_TRACKING = { DO_NOT_TRACK: '1' };

// The programs keep nothing of their own, so they need no time to stop.
export const runService = (site, name, args, env) =>
  site.run(process.execPath, [here(`peers/services/${name}.mjs`), ...args], { NODE_ENV: 'production', ...NO_TRACKING, ...env }, { close: 'SIGKILL' });

export const frontRoutes = (...names) => Object.fromEntries(names.map((name) => [name, `/${name}/#`]));
export const drained = async (steps) => await request(FRONT_PORT, '/steps') >= steps;
