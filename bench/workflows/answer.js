export const outputHandler = ({ instance }) => ({ data: instance.data });
