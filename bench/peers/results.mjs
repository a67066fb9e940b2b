// The samples of one workload, by engine, case and figure, and how the engines compare.
import { figures } from './workloads.mjs';

const NEAR = 1.5;

export function median(samples) {
  const [sorted, middle] = [samples.toSorted((a, b) => a - b), (samples.length - 1) / 2];
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

// How many times better the first value is than the second.
export const advantage = (figure, one, other) => (figures[figure].more ? one / other : other / one);

export class Results {
  byEngine = new Map();

  constructor(workload) {
    this.workload = workload;
  }

  add(engine, cases) {
    if (!this.byEngine.has(engine)) this.byEngine.set(engine, {});
    for (const [name, measured] of Object.entries(cases)) {
      const samples = (this.byEngine.get(engine)[name] ??= {});
      for (const [figure, value] of Object.entries(measured)) samples[figure] = (samples[figure] ?? []).concat(value);
    }
  }

  engines = () => [...this.byEngine.keys()];
  cases = () => Object.keys(Object.assign({}, ...this.byEngine.values()));
  of = (engine, name) => this.byEngine.get(engine)[name];

  // The engines that ran a case, the best median first.
  ranking(name, figure) {
    const entries = this.engines().filter((engine) => this.of(engine, name)).map((engine) => ({ engine, samples: this.of(engine, name)[figure] }));
    return entries.sort((a, b) => 1 - advantage(figure, median(a.samples), median(b.samples)));
  }

  bestPeer = (name, figure) => this.ranking(name, figure).find(({ engine }) => !engine.ours);

  isRival = (peer) => Boolean(this.workload.rivalTargets) && this.engines().some(({ rival }) => rival === peer);

  // Whether another round could make this peer the one that a target is held against.
  isNearBest(engine) {
    return this.workload.targets.some(([name, figure]) => {
      const samples = this.of(engine, name)?.[figure];
      return samples && advantage(figure, median(this.bestPeer(name, figure).samples), median(samples)) <= NEAR;
    });
  }
}
