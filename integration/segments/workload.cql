-- One statement to a line; an indented line continues the one before. A closing "needs" comment
-- limits a statement to some nodes.

-- Every type.
CREATE TYPE point (x int, y int);
CREATE TYPE address (street text, zip int, at frozen<point>, tags frozen<set<text>>);
CREATE TABLE scalars (k int PRIMARY KEY, a ascii, bi bigint, bl blob, bo boolean, da date, de decimal, db double,
  du duration, f float, ip inet, i int, si smallint, t text, ti time, ts timestamp, tu timeuuid, ty tinyint, u uuid,
  vi varint) WITH cdc = true;
INSERT INTO scalars (k, a, bi, bl, bo, da, de, db, du, f, ip, i, si, t, ti, ts, tu, ty, u, vi) VALUES (1, 'plain',
  9223372036854775807, 0xcafe00, true, '2024-06-10', 12345678901234567890.0123, 1.5e100, 1y2mo3d4h5ns, 3.25, '10.1.2.3',
  2147483647, 32767, 'żółć 😀', '23:59:59.999999999', '2024-06-10T06:13:20.123Z', 50554d6e-29bb-11e5-b345-feff819cdc9f, 127,
  123e4567-e89b-42d3-a456-426614174000, 123456789012345678901234567890);
INSERT INTO scalars (k, a, bi, bl, bo, da, de, db, du, f, ip, i, si, t, ti, ts, ty, vi) VALUES (-1, '',
  -9223372036854775808, 0x, false, '1969-12-31', -0.001, -2.5, -3d, -0.5, '2001:db8::1', -2147483648, -32768, '',
  '00:00:00', -1, -128, -129);
INSERT INTO scalars (k, i, bi, t) VALUES (2, blobAsInt(0x), null, null);
CREATE TABLE keyed (a tinyint, b text, c uuid, d smallint, e date, f time, g boolean, h timestamp, i double, j blob,
  l frozen<list<int>>, m frozen<point>, v int, PRIMARY KEY ((a, b, c), d, e, f, g, h, i, j, l, m))
  WITH CLUSTERING ORDER BY (d DESC, e ASC, f DESC, g ASC, h DESC, i ASC, j ASC, l ASC, m ASC) AND cdc = true;
INSERT INTO keyed (a, b, c, d, e, f, g, h, i, j, l, m, v) VALUES (-5, '', 123e4567-e89b-42d3-a456-426614174000, -300,
  '2024-02-29', '12:00:00', true, 1718000000000, 0.25, 0x, [1, 2], {x: 1, y: 2}, 7);
CREATE TABLE nested (k int PRIMARY KEY, fl frozen<list<text>>, fs frozen<set<int>>, fm frozen<map<text, bigint>>,
  tup tuple<int, text, frozen<point>>, fu frozen<address>, lu list<frozen<point>>, su set<frozen<point>>,
  mm map<text, frozen<map<int, list<boolean>>>>, lex 'org.apache.cassandra.db.marshal.LexicalUUIDType') WITH cdc = true;
INSERT INTO nested (k, fl, fs, fm, tup, fu, lu, su, mm, lex) VALUES (1, ['b', 'a', ''], {3, -1}, {'one': 1},
  (1, null, {x: 1}), {street: 'High', at: {x: 1, y: 2}, tags: {'x'}}, [{x: 2}, {y: 3}], {{x: 4, y: 5}},
  {'m': {1: [true, false]}}, 0x123e4567e89b42d3a456426614174000);
INSERT INTO nested (k, fl, fs, fm) VALUES (2, [], {}, {});
CREATE TABLE vectors (k int, c vector<int, 2>, f vector<float, 3>, t vector<text, 2>, s vector<smallint, 2>,
  n vector<vector<bigint, 2>, 2>, l list<vector<float, 2>>, PRIMARY KEY (k, c)) WITH cdc = true; -- needs 5.0
INSERT INTO vectors (k, c, f, t, s, n, l) VALUES (1, [1, 2], [0.5, 1.5, -2], ['a', 'bc'], [1, -2], [[1, 2], [3, 4]],
  [[1, 2]]); -- needs 5.0
CREATE TABLE counts (k int, c int, n counter, PRIMARY KEY (k, c)) WITH cdc = true;
UPDATE counts SET n = n + 5 WHERE k = 1 AND c = 1;
UPDATE counts SET n = n - 2 WHERE k = 1 AND c = 1;
UPDATE counts SET n = n + 1 WHERE k = 1 AND c = 2;
DELETE FROM counts WHERE k = 1 AND c = 2;

-- Every kind of statement. The tests know partition 1 of this table by heart.
CREATE TABLE kinds (k int, c int, d int, s text STATIC, ss set<int> STATIC, v text, l list<int>, e set<text>,
  m map<text, int>, u point, PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (c ASC, d DESC) AND cdc = true;
INSERT INTO kinds (k, c, d, v) VALUES (1, 1, 1, 'a') USING TIMESTAMP 1;
UPDATE kinds USING TIMESTAMP 2 SET v = 'b' WHERE k = 1 AND c = 1 AND d = 2;
INSERT INTO kinds (k, c, d, v) VALUES (1, 1, 3, null) USING TIMESTAMP -3;
INSERT INTO kinds (k, c, d, v, s) VALUES (1, 2, 1, '', 's') USING TIMESTAMP 4 AND TTL 86400;
UPDATE kinds USING TIMESTAMP 5 AND TTL 90000 SET v = 'c' WHERE k = 1 AND c = 2 AND d = 2;
UPDATE kinds USING TIMESTAMP 7 SET e = {'x', 'y'}, m = {'a': 1}, u = {x: 1} WHERE k = 1 AND c = 3 AND d = 1;
UPDATE kinds USING TIMESTAMP 8 SET e = e - {'x'}, m['b'] = 2, u.y = 2 WHERE k = 1 AND c = 3 AND d = 1;
UPDATE kinds USING TIMESTAMP 9 SET e = e + {'z'}, m = null WHERE k = 1 AND c = 3 AND d = 1;
DELETE v, e FROM kinds USING TIMESTAMP 10 WHERE k = 1 AND c = 1 AND d = 1;
DELETE FROM kinds USING TIMESTAMP 11 WHERE k = 1 AND c = 1 AND d = 2;
DELETE FROM kinds USING TIMESTAMP 12 WHERE k = 1 AND c = 4;
DELETE FROM kinds USING TIMESTAMP 13 WHERE k = 1 AND c > 5;
DELETE FROM kinds USING TIMESTAMP 14 WHERE k = 1 AND c = 5 AND d >= 2 AND d < 8;
BEGIN UNLOGGED BATCH
  DELETE FROM kinds USING TIMESTAMP 15 WHERE k = 1 AND c >= 10 AND c <= 40;
  DELETE FROM kinds USING TIMESTAMP 16 WHERE k = 1 AND c >= 20 AND c <= 30;
  INSERT INTO kinds (k, c, d) VALUES (1, 25, 1) USING TIMESTAMP 17;
  APPLY BATCH;
BEGIN UNLOGGED BATCH
  DELETE FROM kinds USING TIMESTAMP 0 WHERE k = 1;
  UPDATE kinds USING TIMESTAMP 18 SET ss = ss + {1} WHERE k = 1;
  DELETE FROM kinds USING TIMESTAMP 18 WHERE k = 1 AND c = 0 AND d = 0;
  UPDATE kinds USING TIMESTAMP 19 SET v = 'd' WHERE k = 1 AND c = 0 AND d = 0;
  APPLY BATCH;
INSERT INTO kinds (k, c, d, l, u) VALUES (2, 1, 1, [2, 3, 2], {x: 1, y: 2});
UPDATE kinds SET l = l + [4, 5] WHERE k = 2 AND c = 1 AND d = 1;
UPDATE kinds SET l = [0, 1] + l WHERE k = 2 AND c = 1 AND d = 1;
UPDATE kinds SET l = l - [2] WHERE k = 2 AND c = 1 AND d = 1;
UPDATE kinds SET l[1] = 9 WHERE k = 2 AND c = 1 AND d = 1;
DELETE l[0], u.x FROM kinds WHERE k = 2 AND c = 1 AND d = 1;
UPDATE kinds SET l = l - [77] WHERE k = 2 AND c = 1 AND d = 1;
UPDATE kinds SET e = e + {} WHERE k = 2 AND c = 1 AND d = 1;
INSERT INTO kinds (k, s, ss) VALUES (3, 'only static', {1, 2});
INSERT INTO kinds (k, c, d, s) VALUES (4, 1, 1, 'gone');
DELETE FROM kinds WHERE k = 4;
BEGIN UNLOGGED BATCH
  INSERT INTO kinds (k, c, d) VALUES (5, 1, 1); INSERT INTO kinds (k, c, d) VALUES (5, 1, 2);
  INSERT INTO kinds (k, c, d) VALUES (5, 1, 3); INSERT INTO kinds (k, c, d) VALUES (5, 1, 4);
  INSERT INTO kinds (k, c, d) VALUES (5, 2, 1); INSERT INTO kinds (k, c, d) VALUES (5, 3, 1);
  INSERT INTO kinds (k, c, d) VALUES (5, 4, 1); INSERT INTO kinds (k, c, d) VALUES (5, -1, 1);
  APPLY BATCH;
DELETE FROM kinds WHERE k = 5 AND c = 1 AND d > 1 AND d <= 3;
DELETE FROM kinds WHERE k = 5 AND c < 1;
DELETE FROM kinds WHERE k = 5 AND c > 2 AND c < 4;
INSERT INTO kinds (k, c, d, v) VALUES (6, 1, 1, 'first') IF NOT EXISTS;
INSERT INTO kinds (k, c, d, v) VALUES (6, 1, 1, 'refused') IF NOT EXISTS;
UPDATE kinds SET v = 'second', e = {'t'} WHERE k = 6 AND c = 1 AND d = 1 IF v = 'first';
INSERT INTO kinds (k, c, d) VALUES (6, 2, 2) IF NOT EXISTS;
DELETE FROM kinds WHERE k = 6 AND c = 2 AND d = 2 IF EXISTS;
INSERT INTO kinds (k, c, d, v) VALUES (7, 1, 1, 'past 2038') USING TTL 630720000; -- needs version 8
CREATE TABLE keyonly (k int PRIMARY KEY) WITH cdc = true;
CREATE TABLE uncaptured (k int PRIMARY KEY, v text);
BEGIN BATCH
  INSERT INTO uncaptured (k, v) VALUES (8, 'mixed'); INSERT INTO kinds (k, c, d) VALUES (8, 1, 1);
  INSERT INTO keyonly (k) VALUES (8); INSERT INTO keyonly (k) VALUES (9);
  APPLY BATCH;
DELETE FROM keyonly WHERE k = 9;
CREATE TABLE dense (k int, c int, v text, PRIMARY KEY (k, c)) WITH COMPACT STORAGE AND cdc = true;
INSERT INTO dense (k, c, v) VALUES (1, 1, 'compact');
CREATE TABLE base (k int PRIMARY KEY, v int, w text) WITH cdc = true;
CREATE MATERIALIZED VIEW base_by_v AS SELECT * FROM base WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k);
INSERT INTO base (k, v, w) VALUES (1, 1, 'moves');
UPDATE base SET v = 2 WHERE k = 1;
CREATE TABLE emptied (k int PRIMARY KEY, v text) WITH cdc = true;
INSERT INTO emptied (k, v) VALUES (1, 'before');
TRUNCATE emptied;
INSERT INTO emptied (k, v) VALUES (2, 'after');

-- Schema changes, each between writes.
CREATE TYPE part (a int);
CREATE TABLE evolving (k int, c int, again bigint, bag set<int>, old frozen<point>, st int STATIC, whole frozen<part>,
  many frozen<list<part>>, loose part, PRIMARY KEY (k, c)) WITH cdc = true;
INSERT INTO evolving (k, c, again, bag, old, st, whole, loose) VALUES (1, 1, 1, {1}, {x: 1}, 1, {a: 1}, {a: 1});
UPDATE evolving SET bag = {2} WHERE k = 1 AND c = 9;
CREATE INDEX ON uncaptured (v);
ALTER TABLE evolving ADD added text;
INSERT INTO evolving (k, c, added) VALUES (1, 2, 'new');
ALTER TABLE evolving DROP (again, bag, old, st);
ALTER TABLE evolving ADD again bigint;
INSERT INTO evolving (k, c, again) VALUES (1, 3, 3);
ALTER TABLE evolving RENAME c TO renamed;
ALTER TYPE part ADD b text;
UPDATE evolving SET whole = {a: 4, b: 'frozen'} WHERE k = 1 AND renamed = 4;
UPDATE evolving SET many = [{a: 5}, {a: 5, b: 'within'}] WHERE k = 1 AND renamed = 5;
UPDATE evolving SET loose.b = 'loose' WHERE k = 1 AND renamed = 6;
ALTER TYPE part RENAME a TO first;
CREATE TABLE reborn (k int PRIMARY KEY, v int) WITH cdc = true;
BEGIN UNLOGGED BATCH INSERT INTO reborn (k, v) VALUES (10, 1); INSERT INTO keyonly (k) VALUES (10); APPLY BATCH;
DROP TABLE reborn;
CREATE TABLE reborn (k text PRIMARY KEY, v text) WITH cdc = true;
INSERT INTO reborn (k, v) VALUES ('second', 'life');
CREATE KEYSPACE fleeting WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TABLE fleeting.t (k int PRIMARY KEY) WITH cdc = true;
INSERT INTO fleeting.t (k) VALUES (1);
DROP KEYSPACE fleeting;
