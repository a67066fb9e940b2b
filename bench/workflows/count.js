export const outputHandler = ({ instance }) => ({ data: { n: instance.data.n + 1 } });
