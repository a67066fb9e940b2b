import { dayBefore } from './day.js';

export function inputHandler(task, { instance }) {
  task.body = { day: dayBefore(instance.data) };
}

export function outputHandler({ response: { data: { count, sum } } }) {
  return { data: { theirs: { count, sum } } };
}
