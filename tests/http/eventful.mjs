// Shorthands for tests of events, which all go to the workflow "order" unless they say otherwise.
import { handler } from './definitions.mjs';

// The event is what its mapping returns.
export const event = { mapping: handler('if (context.eventPayload?.boom) throw new Error("boom"); return context.eventPayload;') };
export const on = (key, target, more) => ({ key, target, triggerType: 'event', event, ...more });

export const post = (akis, query, body, headers, flow = 'order') =>
  akis.send(`/api/v1/test/workflows/${flow}/instances/events?${query}`, { method: 'POST', body, headers });
export const fire = (akis, key, body, headers, flow) => post(akis, `action=transition&transitionKey=${key}&sync=true`, body, headers, flow);

export const list = (akis, query = '', headers = {}, flow = 'order') => akis.send(`/api/v1/test/workflows/${flow}/events?${query}`, { headers });
export const listed = async (...args) => (await list(...args)).json.items;
