// A thread of node.mjs. Given a database it looks items up; otherwise it adds one.
import { DatabaseSync } from 'node:sqlite';
import { parentPort, workerData as database } from 'node:worker_threads';

const item = database && new DatabaseSync(database, { readOnly: true, timeout: 5000 }).prepare('SELECT name, price FROM items WHERE id = ?');
parentPort.on('message', (n) => parentPort.postMessage(item ? item.get(n) : n + 1));
