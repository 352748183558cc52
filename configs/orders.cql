CREATE KEYSPACE IF NOT EXISTS shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};

CREATE TYPE IF NOT EXISTS shop.address (city text, country text);

CREATE TABLE IF NOT EXISTS shop.orders (
    id text PRIMARY KEY,
    customer text,
    status text,
    total decimal,
    placed_at timestamp,
    items list<text>,
    ship_to frozen<address>
) WITH cdc = true;
