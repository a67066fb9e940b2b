export const outputHandler = ({ instance }) => ({ data: { c: instance.data.b + 3 } });
