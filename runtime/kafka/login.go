package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"cqlflow/runtime/config"
)

// checkLogin logs in to a bootstrap broker, and then to one that it advertises, since a
// certificate may be good for only one of the two names.
func checkLogin(ctx context.Context, login config.KafkaClient) error {
	address, cluster, err := greetAny(ctx, login, login.Brokers)
	if err != nil {
		return err
	}
	var advertised []string
	for _, broker := range cluster.Brokers {
		advertised = append(advertised, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	if slices.Contains(advertised, address) {
		return nil
	}
	if _, _, err := greetAny(ctx, login, advertised); err != nil {
		return fmt.Errorf("%s answers, but not the brokers in its advertised.listeners: %w", address, err)
	}
	return nil
}

// greetAny tries the addresses side by side, and returns with the first that accepts or refuses.
func greetAny(ctx context.Context, login config.KafkaClient, addresses []string) (string, *kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type greeting struct {
		address string
		cluster *kmsg.MetadataResponse
		err     error
	}
	greetings := make(chan greeting, len(addresses))
	for _, address := range addresses {
		go func() {
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{}
			response, err := ask(ctx, login, address, request)
			if err != nil {
				greetings <- greeting{err: diagnose(ctx, login, address, err)}
				return
			}
			greetings <- greeting{address: address, cluster: response.(*kmsg.MetadataResponse)}
		}()
	}
	last := greeting{err: errors.New("no broker is listed")}
	for range addresses {
		if last = <-greetings; last.err == nil || isPermanent(last.err) {
			break
		}
	}
	return last.address, last.cluster, last.err
}

// ask sends one request, once, on a connection of its own.
func ask(ctx context.Context, login config.KafkaClient, address string, request kmsg.Request) (kmsg.Response, error) {
	login.Brokers = []string{address}
	client, err := newClient(login, kgo.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SeedBrokers()[0].Request(ctx, request)
}

// diagnose says which setting a failed greeting is due to. If none is, the error is not permanent.
func diagnose(ctx context.Context, login config.KafkaClient, address string, err error) error {
	if errors.As(err, new(permanentError)) {
		return err
	}
	problem := saslProblem(ctx, login, address, err)
	if problem == "" {
		problem = tlsProblem(login.TLS, err)
	}
	if failure, ok := errors.AsType[*net.OpError](err); problem == "" && (!ok || failure.Op != "dial") {
		problem = protocolProblem(ctx, login, address)
	}
	if problem == "" {
		return fmt.Errorf("%s: %w", address, err)
	}
	return permanentf("cannot connect to Kafka at %s: %s", address, problem)
}

func saslProblem(ctx context.Context, login config.KafkaClient, address string, err error) string {
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("wrong user name or password for %q with %s", login.Username, login.SASLMechanism)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("the broker does not offer the SASL mechanism %s; set kafka.sasl.mechanism to one that it does (%s)",
			login.SASLMechanism, offeredMechanisms(ctx, login, address))
	case errors.Is(err, kerr.IllegalSaslState):
		return "this listener does not use SASL; correct the port or kafka.security.protocol"
	}
	return ""
}

func tlsProblem(settings *tls.Config, err error) string {
	if wrongName, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("the broker's certificate is not for this host name (%v)", wrongName)
	}
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return "the broker's certificate is not signed by a trusted CA; check kafka.ssl.truststore.location"
	}
	if errors.As(err, new(x509.CertificateInvalidError)) || errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Sprintf("the broker's certificate is not valid (%v)", err)
	}
	if suite, ok := errors.AsType[*config.CipherSuiteError](err); ok {
		return suite.Error()
	}
	alert, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok || alert.Op != "remote error":
		return ""
	case !strings.Contains(alert.Err.Error(), "certificate"):
		return fmt.Sprintf("the broker refused the TLS handshake (%v); check the TLS versions, ciphers and client certificate", alert.Err)
	case len(settings.Certificates) == 0 && settings.GetClientCertificate == nil:
		return "the broker requires a client certificate; set kafka.ssl.keystore.location"
	}
	return fmt.Sprintf("the broker does not accept the client certificate (%v); check kafka.ssl.keystore.location", alert.Err)
}

// protocolProblem explains a connection that was dropped without a word. A proxy before a stopped
// broker does that too, so a mismatch is reported only if the broker answers in another protocol.
// No credentials are sent.
func protocolProblem(ctx context.Context, login config.KafkaClient, address string) string {
	if login.SASLMechanism == "" {
		if offered := offeredMechanisms(ctx, login, address); offered != "" {
			return fmt.Sprintf("the broker requires a SASL login (%s); set kafka.security.protocol, kafka.sasl.mechanism and the credentials", offered)
		}
	}
	if login.TLS == nil {
		if speaksTLS(ctx, address) {
			return "the broker expects TLS; set kafka.security.protocol to SSL or SASL_SSL"
		}
		return ""
	}
	login.TLS, login.SASLMechanism = nil, ""
	if _, err := ask(ctx, login, address, kmsg.NewPtrApiVersionsRequest()); err == nil {
		return "the broker expects plain text, not TLS; correct the port or kafka.security.protocol"
	}
	return ""
}

// offeredMechanisms lists a listener's SASL mechanisms, which it names when asked for one it lacks.
func offeredMechanisms(ctx context.Context, login config.KafkaClient, address string) string {
	login.SASLMechanism = ""
	response, err := ask(ctx, login, address, kmsg.NewPtrSASLHandshakeRequest())
	if err != nil {
		return ""
	}
	return strings.Join(response.(*kmsg.SASLHandshakeResponse).SupportedMechanisms, ", ")
}

func speaksTLS(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := new(tls.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return errors.As(err, new(*tls.CertificateVerificationError))
	}
	_ = conn.Close()
	return true
}
