-- The live requests added up by stretch of time, so that a summary never reads the requests themselves.
-- Each request is counted once at every step. Steps and starts are in seconds, the latter since 1970.
CREATE TABLE rollups (
    step      INTEGER NOT NULL,
    start     INTEGER NOT NULL,
    simulated INTEGER NOT NULL,
    engine    TEXT NOT NULL,
    model     TEXT NOT NULL,
    client    TEXT NOT NULL,
    requests  INTEGER NOT NULL,
    totals    BLOB NOT NULL,
    PRIMARY KEY (step, start, simulated, engine, model, client)
) STRICT, WITHOUT ROWID;
