// What is measured, and what Akis aims for. A workload has:
//   takes(engine)              whether the engine can run it;
//   measure(session, options)  gives figures for each case: a number of connections, or `all`;
//   targets                    each a case, a figure, and how many times better than the best peer;
//   rivalTargets               the same for an engine that has a rival, against that.
import { idle, waiting } from './footprint.mjs';
import { CONNECTIONS, submitted, threeCalls, threeSteps } from './throughput.mjs';

// Less is better, unless `more` is set.
export const figures = {
  rate: { title: 'completed/s', more: true },
  accepted: { title: 'accepted/s', more: true },
  p50: { title: 'p50, ms' },
  p99: { title: 'p99, ms' },
  cpu: { title: 'CPU µs each' },
  instances: { title: 'instances', more: true },
  parking: { title: 'parked in, s' },
  rss: { title: 'RSS, MB' },
  pss: { title: 'PSS, MB' },
  disk: { title: 'disk each, B' },
  bareDisk: { title: 'without any log' },
  wake: { title: 'wake p50, ms' },
  wake99: { title: 'wake p99, ms' },
  start: { title: 'start to first answer, ms' },
  restart: { title: 'restart to first answer, ms' },
};

export const workloads = {
  w1: {
    name: 'W1',
    title: 'three script steps, synchronous',
    takes: ({ routes }) => routes.run,
    measure: threeSteps,
    targets: [[1, 'p50', 10], [64, 'rate', 20], [64, 'p99', 1], [256, 'rate', 20], [256, 'p99', 1]],
    rivalTargets: [[64, 'rate', 10], [256, 'rate', 10]],
  },
  w2: {
    name: 'W2',
    title: 'three script steps, asynchronous, until the last has run',
    takes: ({ routes }) => routes.submit,
    measure: submitted,
    targets: [[CONNECTIONS, 'rate', 10]],
  },
  w3: {
    name: 'W3',
    title: 'one step, then a wait for a signal; disk is after a clean stop, without spent write-ahead logs',
    takes: ({ routes }) => routes.park,
    measure: waiting,
    once: true, // It takes long, and has many samples of its own.
    targets: [['all', 'disk', 1], ['all', 'wake', 5], ['all', 'restart', 10]],
    ceiling: { instances: 1_000_000, rss: 100 },
  },
  w4: {
    name: 'W4',
    title: 'three HTTP calls, each result durable before the next call',
    takes: ({ routes }) => routes.calls,
    measure: threeCalls,
    targets: [[CONNECTIONS, 'rate', 5]],
    rivalTargets: [[CONNECTIONS, 'rate', 5]],
  },
  idle: {
    name: 'Idle',
    title: 'on an empty folder, after one workflow',
    takes: ({ variant }) => !variant,
    measure: idle,
    targets: [['all', 'rss', 10], ['all', 'pss', 10], ['all', 'start', 10]],
  },
};
