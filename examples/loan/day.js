// Counted from the tick and not from now, so that a run which catches up looks at its own day.
export const dayBefore = ({ scheduledAt }) => new Date(Date.parse(scheduledAt) - 86_400_000).toISOString().slice(0, 10);
