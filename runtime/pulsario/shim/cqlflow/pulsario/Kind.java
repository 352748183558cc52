package cqlflow.pulsario;

/** The kinds of frame. Their bodies are described in the Go package pipe, which has the same numbers. */
final class Kind {
    static final int VERSION = 2;

    static final int HELLO = 1;
    static final int STOP = 2;
    static final int ANSWER = 3;
    static final int FAILURE = 4;
    static final int FEED = 5;
    static final int ENTRIES = 6;
    static final int ACTIVE = 7;
    static final int STANDBY = 8;
    static final int LOST = 9;

    static final int METRIC = 32;
    static final int PARTITIONS = 33;
    static final int TOPICS = 34;
    static final int SCHEMA = 35;
    static final int SUBSCRIBE = 36;
    static final int ADOPT = 37;
    static final int PERMITS = 38;
    static final int ACKS = 39;
    static final int PROBE = 40;
    static final int UNSUBSCRIBE = 41;
    static final int RETAIN = 42;
    static final int OPEN_PRODUCER = 43;
    static final int SEND = 44;
    static final int CLOSE_PRODUCER = 45;
    static final int OPEN_OUTLET = 46;
    static final int PUBLISH = 47;
    static final int OPEN_READER = 48;
    static final int READ = 49;
    static final int CLOSE_READER = 50;
    static final int SEEK = 51;

    private Kind() {}
}
