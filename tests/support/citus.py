"""Makes a new database a Citus cluster, on the nodes of an existing one. Only the coordinator need be reachable."""

import uuid
from dataclasses import replace
from urllib.parse import urlsplit

SHARDS = 4
"""Few, because a test run makes dozens of databases."""

_extended = []


def nodes_of(database):
    """The host, port and group of each node, the coordinator (group 0) first. None without Citus."""
    if not database.sql("SELECT FROM pg_extension WHERE extname = 'citus'"):
        return None
    return database.sql("SELECT nodename, nodeport, groupid FROM pg_dist_node WHERE noderole = 'primary' ORDER BY 3")


def on_workers(database, nodes, statement):
    """What the statement gives on each worker, in the database of the same name there."""
    hosts, ports = zip(*((host, port) for host, port, group in nodes if group), strict=True)
    query = "SELECT success, result FROM master_run_on_worker($1, $2, $3, false)"
    answers = database.sql(query, hosts, ports, [statement] * len(hosts))
    assert all(success for success, _ in answers), answers
    return [result for _, result in answers]


def extend(database, like):
    """Gives `database` the extension and the nodes that `like` has."""
    nodes, name = nodes_of(like), urlsplit(database.owner_url).path[1:]
    database.sql(f"ALTER DATABASE {name} SET citus.shard_count = {SHARDS}")
    database.sql("CREATE EXTENSION citus")
    on_workers(like, nodes, f"CREATE DATABASE {name}")
    _extended.append(name)
    on_workers(database, nodes, "CREATE EXTENSION citus")
    for host, port, group in nodes:
        database.sql(f"SELECT {'citus_add_node' if group else 'citus_set_coordinator_host'}($1, $2)", host, port)


def drop_extended(like):
    """Each database with Citus keeps a process busy on every node, so none is left behind."""
    while _extended:
        statement = f"DROP DATABASE {_extended.pop()} WITH (FORCE)"
        like.sql(statement)
        on_workers(like, nodes_of(like), statement)


def with_serving_role(database):
    """One that `migrate` has yet to create. An erasure crosses from its rights to the owner's, on a worker."""
    parts, login = urlsplit(database.owner_url), f"serving_{uuid.uuid4().hex}:{uuid.uuid4().hex}"
    return replace(database, serving_url=parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl())


def let_in(database):
    """Tells the coordinator how the serving role logs in to the workers."""
    parts = urlsplit(database.serving_url)
    database.sql("INSERT INTO pg_dist_authinfo VALUES (0, $1, $2)", parts.username, f"password={parts.password}")
