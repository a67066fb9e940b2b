// Prints the figures of a workload, and the targets beside what was reached.
import { printTable } from '../support.mjs';
import { advantage, median } from './results.mjs';
import { figures } from './workloads.mjs';

const number = (value) => value.toLocaleString('en', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const range = (values) => (values.length > 1 ? ` (${number(Math.min(...values))}-${number(Math.max(...values))})` : '');
const spread = (samples) => number(median(samples)) + range(samples);
const caseOf = (name) => (name === 'all' ? '' : `, ${name} connection${Number(name) === 1 ? '' : 's'}`);
const verdict = (met) => (met ? 'met' : 'MISSED');

export function printFigures(results) {
  const { workload } = results;
  for (const name of results.cases()) {
    const columns = Object.keys(results.engines().map((engine) => results.of(engine, name)).find(Boolean));
    const rows = results.engines().map((engine) => {
      const samples = results.of(engine, name);
      if (!samples) return [engine.title, '0', 'too slow'];
      return [engine.title, String(samples[columns[0]].length), ...columns.map((figure) => spread(samples[figure]))];
    });
    console.log(`${workload.name}${caseOf(name)}: ${workload.title}`);
    printTable([['', 'rounds', ...columns.map((figure) => figures[figure].title)], ...rows]);
    console.log();
  }
}

// The ratio is that of the medians. Its range is over every pair of one round of each engine.
function ratioRows(results, engine) {
  const { targets, rivalTargets = [] } = results.workload;
  return (engine.rival ? rivalTargets : targets).flatMap(([name, figure, times]) => {
    const peer = engine.rival ? results.ranking(name, figure).find((entry) => entry.engine === engine.rival) : results.bestPeer(name, figure);
    if (!peer || !results.of(engine, name)) return [];
    const samples = results.of(engine, name)[figure];
    const ratio = advantage(figure, median(samples), median(peer.samples));
    const pairs = samples.flatMap((ours) => peer.samples.map((theirs) => advantage(figure, ours, theirs)));
    return [[`${results.workload.name}${caseOf(name)}: ${figures[figure].title}`, engine.title, number(median(samples)),
      peer.engine.title, number(median(peer.samples)), number(ratio) + range(pairs), String(times), verdict(ratio >= times)]];
  });
}

function ceilingRows(results) {
  const { name, ceiling } = results.workload;
  return results.engines().filter((engine) => ceiling && engine.ours).map((engine) => {
    const { instances: [instances], rss: [rss] } = results.of(engine, 'all');
    return [`${name}, ${number(instances)} instances: ${figures.rss.title}`, engine.title, number(rss), '', '', '',
      `< ${ceiling.rss}`, instances < ceiling.instances ? 'too few' : verdict(rss < ceiling.rss)];
  });
}

export function printTargets(all) {
  const rows = all.flatMap((results) => [...ceilingRows(results),
    ...results.engines().filter(({ ours }) => ours).flatMap((engine) => ratioRows(results, engine))]);
  if (rows.length) printTable([['Target', '', '', 'peer', '', 'times better', 'wanted', ''], ...rows]);
}
