-- What the sqlite workload reads. A row's name and price follow from its id, so they can be checked.
PRAGMA journal_mode = WAL;
CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price INTEGER NOT NULL);
INSERT INTO items SELECT value, format('%012d', value), value * 3 FROM generate_series(0, 9999);
