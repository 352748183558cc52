// Package chaos runs the real program through faults, and compares the tables that result with a model.
//
//	Kafka topic  -> sink \
//	                      tables -> source -> topics on one of the brokers -> mirror sink -> copies
//	Pulsar topic -> sink /
//
// A seed gives a plan: the settings, and a schedule of faults. It also gives the records and the schema changes. How
// these interleave is up to the machine, so a seed repeats a schedule, and not always its outcome.
//
//	go test ./integration/chaos                                          a short, fixed schedule
//	go test ./integration/chaos -v -timeout 0 -run Campaign -runs 30     seeds from -seed, or from a random one
//	go test ./integration/chaos -v -timeout 0 -run Soak -soak 30m        no faults; the processes must not grow
//
// A campaign needs Linux, with prlimit and, for root, setpriv.
package chaos
