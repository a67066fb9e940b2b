// Only the comment is taken from the request, so a reviewer cannot change the amount.
export function handler(context) {
  return { decision: { by: context.caller.id, comment: context.body.comment, at: new Date() } };
}
