-- The robot, user or asset of an episode, on the row of its start.
--
-- From this version on, `evidence` may also hold an episode's own rewards, a step's readings and an
-- answer's action. Earlier releases would misread those, and this migration keeps them from opening the database.
ALTER TABLE log ADD COLUMN unit TEXT;
