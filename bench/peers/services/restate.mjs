// The endpoint that the Restate server calls. Its argument is the port.
import http2 from 'node:http2';
import { createEndpointHandler, service, workflow } from '@restatedev/restate-sdk';
import { serve } from './front.mjs';
import { CALLS, STEPS, inSequence } from './sequence.mjs';
import { actions } from './steps.mjs';

const handler = (names) => (context, input) => inSequence(names, input, (name, data) => context.run(name, () => actions[name](data)));

const waiter = workflow({
  name: 'Waiter',
  handlers: {
    run: async (context, input) => ({ ...(await handler(['a'])(context, input)), ...(await context.promise('signal')) }),
    signal: async (context, value) => context.promise('signal').resolve(value),
  },
  // By default a waiting invocation holds one of 1,000 slots for a minute before it suspends.
  options: { inactivityTimeout: { milliseconds: 100 } },
});

const services = [
  service({ name: 'Plain', handlers: { steps: handler(STEPS), calls: handler(CALLS) } }),
  workflow({ name: 'Steps', handlers: { run: handler(STEPS) } }),
  workflow({ name: 'Calls', handlers: { run: handler(CALLS) } }),
  waiter,
];
http2.createServer(createEndpointHandler({ services })).listen(Number(process.argv[2]), '127.0.0.1', () => serve());
