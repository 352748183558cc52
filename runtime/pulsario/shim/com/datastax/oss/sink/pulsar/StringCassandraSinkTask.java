package com.datastax.oss.sink.pulsar;

import cqlflow.pulsario.CqlflowSink;

/** Lets a file that names this class of the DataStax sink as its className run unchanged. */
@SuppressWarnings("try")
public final class StringCassandraSinkTask extends CqlflowSink {}
