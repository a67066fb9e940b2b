export { akis } from './akis.mjs';
