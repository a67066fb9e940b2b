// Only the comment is the caller's to give. Who decided is what the server knows.
export function handler({ body, caller, transition }) {
  return { decision: { made: transition.key, by: caller.id, at: new Date(), comment: body.comment ?? null } };
}
