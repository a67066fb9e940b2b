export const pricesInCents = new Map([
  ['tea', 450],
  ['coffee', 900],
  ['samovar', 24900],
]);
