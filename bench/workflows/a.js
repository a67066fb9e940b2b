export const outputHandler = ({ instance }) => ({ data: { a: instance.data.n + 1 } });
