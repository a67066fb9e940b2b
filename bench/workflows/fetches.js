export async function outputHandler({ instance }) {
  const get = async (path) => (await fetch(instance.data.url + path)).text();
  return { data: { bodies: await Promise.all(['/1', '/2', '/3'].map(get)) } };
}
