"""Topics, Kafka clients and the Faust runtime: the only Kafka code in the library."""
