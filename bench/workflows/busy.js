// All but the first two spend their time inside one call of a built-in.
const jobs = {
  none() {},
  spin() {
    for (;;);
  },
  sort() {
    const numbers = new Float64Array(3e6).map(Math.random);
    return numbers.sort()[0] < numbers.at(-1);
  },
  regex: () => /^(a+)+$/.test(`${'a'.repeat(64)}!`),
  'sparse-search': () => new Array(4e9).indexOf(1),
  'sparse-sort': () => new Array(4e9).sort().length,
};

export const outputHandler = ({ instance }) => ({ data: { result: jobs[instance.data.job]() } });
