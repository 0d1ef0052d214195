-- This file runs on both Postgres and SQLite. Times are microseconds since 1970, and JSON is text.

CREATE TABLE experiments (
    id BIGINT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    -- Set while the experiment's other rows are being removed.
    deleted_at BIGINT,
    -- The creating call's Idempotency-Key, and a hash of its body.
    request_key TEXT UNIQUE,
    request_hash TEXT,
    -- JSON: the model's size, and the price of a query that its rewards suggest.
    outline TEXT NOT NULL,
    model TEXT NOT NULL,
    prior TEXT NOT NULL
);
CREATE INDEX experiments_by_age ON experiments (created_at, id);

-- Everything that has happened in each experiment. Rows are only ever added.
--
-- `seq` has no gaps, so two writers that start from the same row collide on the primary key.
-- There is no foreign key, since the insert itself checks the experiment.
CREATE TABLE log (
    experiment BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    -- The `seq` of the episode's start, or 0 for settings.
    episode BIGINT NOT NULL,
    -- The step whose state the row is about. The report of step t is at t + 1.
    step BIGINT NOT NULL,
    -- settings, start, step, answer, retraction, learn, advice or query.
    kind TEXT NOT NULL,
    -- The id of a started episode, or the source of an answer.
    name TEXT,
    -- Indices into the model's names.
    action BIGINT,
    observation BIGINT,
    -- JSON: anything else that the learner needs of the row.
    evidence TEXT,

    at BIGINT NOT NULL,
    reward DOUBLE PRECISION,
    episode_reward DOUBLE PRECISION,
    done BOOLEAN,
    request_key TEXT,
    -- JSON: settings, or what a controller said that the learner does not need.
    details TEXT,
    -- JSON: the advice given for this step.
    advice TEXT,
    -- Where the row changes this step's query: its new status, and as JSON all open queries.
    query TEXT,
    inbox TEXT,

    -- The experiment's totals up to and including this row. They spare a restart from replaying
    -- the log, and any few rows make a learning curve.
    steps BIGINT NOT NULL,
    episodes BIGINT NOT NULL,
    finished BIGINT NOT NULL,
    answered BIGINT NOT NULL,
    total_reward DOUBLE PRECISION NOT NULL,
    finished_reward DOUBLE PRECISION NOT NULL,
    paid DOUBLE PRECISION NOT NULL,

    PRIMARY KEY (experiment, seq)
);
-- The condition also keeps a planner from scanning this index for a search by `seq` alone.
CREATE INDEX log_by_step ON log (experiment, episode, step, seq) WHERE kind <> 'settings';
CREATE INDEX log_starts ON log (experiment, seq) WHERE kind = 'start';
CREATE INDEX log_starts_by_name ON log (experiment, name) WHERE kind = 'start';
CREATE INDEX log_by_request ON log (experiment, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX log_settings ON log (experiment, seq) WHERE kind = 'settings';
CREATE INDEX log_queries ON log (experiment, seq) WHERE query IS NOT NULL;

-- What had been learned at one place in each log.
CREATE TABLE checkpoints (
    experiment BIGINT PRIMARY KEY,
    seq BIGINT NOT NULL,
    -- JSON: the counts of all Dirichlets, one after another, in the prior's order.
    counts TEXT NOT NULL,
    -- The learner's own state. A release that cannot read it rebuilds it from the log.
    cache BYTEA NOT NULL
);

CREATE TABLE access_keys (
    id BIGINT PRIMARY KEY,
    -- The SHA-256 of the secret.
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    -- The only experiment that the key opens, if it is limited to one.
    experiment BIGINT,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT,
    request_key TEXT UNIQUE
);
