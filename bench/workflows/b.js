export const outputHandler = ({ instance }) => ({ data: { b: instance.data.a * 2 } });
