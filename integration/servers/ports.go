package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

const localhost = "127.0.0.1"

// Ports come from below the ephemeral range of Linux and macOS, so that no outgoing connection takes one while its
// server is starting or restarting.
const firstPort, portCount = 20000, 12000

var (
	portOffset = rand.IntN(portCount) // keeps processes that run at the same time apart
	portsTried atomic.Int64
)

// pickPorts sets each of ports to a number that is free on ip and that it has not given out lately.
func pickPorts(ip string, ports ...*int) error {
	for _, port := range ports {
		listener, err := listenOnFreePort(ip)
		if err != nil {
			return err
		}
		*port = listener.Addr().(*net.TCPAddr).Port
		listener.Close()
	}
	return nil
}

// FreeAddress returns a loopback host:port for a program under test to listen on.
func FreeAddress() (string, error) {
	var port int
	err := pickPorts(localhost, &port)
	return hostPort(localhost, port), err
}

func listenOnFreePort(ip string) (listener net.Listener, err error) {
	for range 100 {
		port := firstPort + (portOffset+int(portsTried.Add(1)))%portCount
		if listener, err = net.Listen("tcp", hostPort(ip, port)); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("finding a free port: %w", err)
}

// checkLoopback refuses an address that other machines could reach, or that this one lacks.
func checkLoopback(ip string) error {
	if parsed := net.ParseIP(ip); parsed.To4() == nil || !parsed.IsLoopback() {
		return fmt.Errorf("%q is not an IPv4 loopback address, such as 127.0.0.2", ip)
	}
	listener, err := net.Listen("tcp", hostPort(ip, 0))
	if err != nil {
		return fmt.Errorf("%w; on macOS, run: sudo ifconfig lo0 alias %s", err, ip)
	}
	return listener.Close()
}

func loopbackInterface() (string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	for _, candidate := range interfaces {
		if candidate.Flags&net.FlagLoopback != 0 {
			return candidate.Name, nil
		}
	}
	return "", fmt.Errorf("none of this machine's %d network interfaces is a loopback", len(interfaces))
}

func hostPort(ip string, port int) string { return net.JoinHostPort(ip, strconv.Itoa(port)) }
