// Shorthands for grants.
export const allow = (role) => ({ role, grant: 'allow' });
export const deny = (role) => ({ role, grant: 'deny' });

// The schema of a field that only `role` sees.
export const onlyFor = (role, more) => ({ 'x-roles': [allow(role)], ...more });
