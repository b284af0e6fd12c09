-- Live requests. The key is the record's id, which sorts by time, so there is no index to keep up.
-- The columns before the record repeat the fields that are filtered by.
CREATE TABLE requests (
    id      INTEGER PRIMARY KEY,
    engine  TEXT NOT NULL,
    model   TEXT NOT NULL,
    client  TEXT NOT NULL,
    outcome TEXT NOT NULL,
    record  TEXT NOT NULL
) STRICT;

-- SQLite counts rows by reading them all, which is too slow to do for each batch.
CREATE TABLE request_count (count INTEGER NOT NULL) STRICT;
INSERT INTO request_count VALUES (0);
