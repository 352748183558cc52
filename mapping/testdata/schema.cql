CREATE TYPE shop.address (city text, zip int);
CREATE TABLE shop.orders (id int PRIMARY KEY, qty int, note text);
CREATE TABLE shop.lines (shop text, day int, line decimal, owner text STATIC, qty int, PRIMARY KEY ((shop, day), line));
CREATE TABLE shop.seen (id text PRIMARY KEY);
CREATE TABLE shop.hits (page text PRIMARY KEY, views counter, clicks counter);
CREATE TABLE shop."Odd" ("Id" int PRIMARY KEY, "unit price" decimal, "select" text, "a""b" text, "__ttl" int, name text, "Name" text);
CREATE TABLE shop.mixed (id int PRIMARY KEY, at timestamp, day date, ref timeuuid, total decimal, data blob, home frozen<address>,
  tags list<text>, fixed frozen<list<int>>, labels set<text>, attrs map<text, int>, a tuple<int, text>, b tuple<int, int>);
CREATE TABLE shop.lists (id int, n int, shared list<int> STATIC, own list<int>, PRIMARY KEY (id, n));
CREATE TABLE shop.places (id int PRIMARY KEY, spot 'org.apache.cassandra.db.marshal.PointType',
  open 'org.apache.cassandra.db.marshal.DateRangeType', name text);
CREATE TABLE shop.log (kafka_topic text, partition int, offset bigint, note text, PRIMARY KEY ((kafka_topic, partition), offset));
CREATE TYPE shop.spot (name text, at tuple<int, int>);
CREATE TABLE shop.carts (id int, n int, owner text STATIC, seen set<int> STATIC, attrs map<text, int>, items list<int>, pair tuple<int, int>, place spot,
  PRIMARY KEY (id, n));
CREATE TABLE shop.events (id int, day int, n int, note text, PRIMARY KEY (id, day, n)) WITH comment = 'x' AND CLUSTERING ORDER BY (day DESC, n ASC);
CREATE TABLE shop.days (day date, until date, PRIMARY KEY (day, until));
