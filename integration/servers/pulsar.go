package servers

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Pulsar is a standalone broker with the namespace public/default.
//
// Unless it is secure or its options say otherwise, it has a functions worker that runs connectors as processes. Dir then also holds
// connectors (for built-in archives), logs (of connector instances) and bin/function-localrunner.
type Pulsar struct {
	Server
	ServiceURL, AdminURL string

	// The rest is set on a secure broker, where every URL demands Token or, over TLS, a client certificate.

	TLSServiceURL, TLSAdminURL string
	Token, TokenFile           string
	PKI                        *PKI

	tokenKey                                           string
	port, adminPort, tlsPort, tlsAdminPort, bookiePort int
}

// StartPulsar starts a broker and waits until it serves clients. The caller closes it.
func StartPulsar(ctx context.Context, o Options) (*Pulsar, error) {
	p := &Pulsar{PKI: o.PKI}
	if err := pickPorts(localhost, &p.port, &p.adminPort, &p.tlsPort, &p.tlsAdminPort, &p.bookiePort); err != nil {
		return nil, err
	}
	p.ServiceURL, p.AdminURL = "pulsar://"+hostPort(localhost, p.port), "http://"+hostPort(localhost, p.adminPort)
	if o.PKI != nil {
		p.TLSServiceURL = "pulsar+ssl://" + hostPort(localhost, p.tlsPort)
		p.TLSAdminURL = "https://" + hostPort(localhost, p.tlsAdminPort)
		p.tokenKey = rand.Text() + rand.Text()
		p.Token = p.SignToken("admin", time.Now().AddDate(1, 0, 0))
	}
	if o.Proxy != nil {
		if err := o.Proxy.SetTarget(hostPort(localhost, p.port)); err != nil {
			return nil, err
		}
	}
	if err := p.create(ctx, pulsarRelease, p, o); err != nil {
		return nil, err
	}
	return p, nil
}

// SignToken makes an HS256 token that a secure broker accepts until it expires, as an OAuth2 issuer would.
func (p *Pulsar) SignToken(subject string, expires time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, subject, expires.Unix()))
	mac := hmac.New(sha256.New, []byte(p.tokenKey))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}

const pulsarConfig = `clusterName=standalone
bindAddress=127.0.0.1
advertisedAddress=127.0.0.1
brokerServicePort=%d
webServicePort=%d
listeningInterface=%s
allowLoopback=true
# Without this, --bookkeeper-port is ignored.
allowEphemeralPorts=true
managedLedgerDefaultEnsembleSize=1
managedLedgerDefaultWriteQuorum=1
managedLedgerDefaultAckQuorum=1
journalSyncData=false
nettyMaxFrameSizeBytes=5253120
diskUsageThreshold=0.99
diskUsageWarnThreshold=0.99
loadBalancerEnabled=false
brokerDeleteInactiveTopicsEnabled=false`

// ProxyListener names the listener of a Pulsar broker that advertises Options.Proxy.
const ProxyListener = "proxied"

const pulsarProxied = `
advertisedListeners=direct:%s,` + ProxyListener + `:pulsar://%s
internalListenerName=direct`

const pulsarSecurity = `brokerServicePortTls=%d
webServicePortTls=%d
tlsCertificateFilePath=%s
tlsKeyFilePath=%s
tlsTrustCertsFilePath=%s
authenticationEnabled=true
authenticationProviders=org.apache.pulsar.broker.authentication.AuthenticationProviderToken,org.apache.pulsar.broker.authentication.AuthenticationProviderTls
tokenSecretKey=data:;base64,%s
brokerClientAuthenticationPlugin=` + tokenPlugin + `
brokerClientAuthenticationParameters=token:%s`

const tokenPlugin = "org.apache.pulsar.client.impl.auth.AuthenticationToken"

const workerConfig = `workerId: standalone
workerHostname: 127.0.0.1
pulsarFunctionsCluster: standalone
pulsarFunctionsNamespace: public/functions
functionMetadataTopicName: metadata
clusterCoordinationTopicName: coordinate
functionAssignmentTopicName: assignments
schedulerClassName: org.apache.pulsar.functions.worker.scheduler.RoundRobinScheduler
numFunctionPackageReplicas: 1
downloadDirectory: download
connectorsDirectory: connectors
functionsDirectory: functions
narExtractionDirectory: %q
failureCheckFreqMs: 30000
rescheduleTimeoutMs: 60000
instanceLivenessCheckFreqMs: 10000
initialBrokerReconnectMaxRetries: 60
assignmentWriteMaxRetries: 60
topicCompactionFrequencySec: 1800
functionRuntimeFactoryClassName: org.apache.pulsar.functions.runtime.process.ProcessRuntimeFactory
functionRuntimeFactoryConfigs:
  logDirectory: %q
`

func (p *Pulsar) prepare(context.Context) ([]string, error) {
	flags, err := writePulsarHome(p.Dir, p.lib)
	if err != nil {
		return nil, err
	}
	loopback, err := loopbackInterface()
	if err != nil {
		return nil, err
	}
	args := slices.Concat(flags, []string{"-XX:MaxDirectMemorySize=2g", "org.apache.pulsar.PulsarStandaloneStarter",
		"--config", "standalone.conf", "--no-stream-storage", "--advertised-address", localhost,
		"--bookkeeper-port", strconv.Itoa(p.bookiePort)})
	config := fmt.Sprintf(pulsarConfig, p.port, p.adminPort, loopback)
	if proxy := p.options.Proxy; proxy != nil {
		config += fmt.Sprintf(pulsarProxied, p.ServiceURL, proxy.Address)
	}

	if p.PKI != nil {
		p.TokenFile = filepath.Join(p.Dir, "token")
		security := fmt.Sprintf(pulsarSecurity, p.tlsPort, p.tlsAdminPort, p.PKI.Server.CertFile, p.PKI.Server.KeyFile,
			p.PKI.CAFile, base64.StdEncoding.EncodeToString([]byte(p.tokenKey)), p.Token)
		return append(args, "--no-functions-worker"),
			writeFiles(p.Dir, map[string]string{"standalone.conf": p.configFile(config, security), "token": p.Token})
	}
	if p.options.NoFunctionsWorker {
		return append(args, "--no-functions-worker"), writeFiles(p.Dir, map[string]string{"standalone.conf": p.configFile(config)})
	}
	if err := os.MkdirAll(filepath.Join(p.Dir, "connectors"), 0o755); err != nil {
		return nil, err
	}
	return append(args, "--functions-worker-conf", "functions_worker.yml"), writeFiles(p.Dir, map[string]string{
		"standalone.conf":      p.configFile(config),
		"functions_worker.yml": fmt.Sprintf(workerConfig, filepath.Join(p.Dir, "nar"), filepath.Join(p.Dir, "logs")),
	})
}

func (p *Pulsar) ready(ctx context.Context) bool {
	return p.adminLists(ctx, "/admin/v2/namespaces/public", "public/default") &&
		(p.PKI != nil || p.options.NoFunctionsWorker || p.adminLists(ctx, "/admin/v3/sinks/public/default", "["))
}

func (p *Pulsar) adminLists(ctx context.Context, path, text string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.AdminURL+path, nil)
	if err != nil {
		return false
	}
	request.Close = true
	if p.Token != "" {
		request.Header.Set("Authorization", "Bearer "+p.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return err == nil && response.StatusCode == http.StatusOK && strings.Contains(string(body), text)
}
