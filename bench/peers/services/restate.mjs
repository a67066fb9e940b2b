// The three steps for Restate, both as a plain service and as a keyed workflow.
import http2 from 'node:http2';
import { createEndpointHandler, service, workflow } from '@restatedev/restate-sdk';

const handlers = {
  async run(context, input) {
    const first = await context.run('a', () => ({ ...input, a: input.n + 1 }));
    const second = await context.run('b', () => ({ ...first, b: first.a * 2 }));
    return context.run('c', () => ({ ...second, c: second.b + 3 }));
  },
};

const services = [service({ name: 'Plain', handlers }), workflow({ name: 'Keyed', handlers })];
http2.createServer(createEndpointHandler({ services })).listen(Number(process.argv[2]), '127.0.0.1');
