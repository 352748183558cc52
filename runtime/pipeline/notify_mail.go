package pipeline

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/smtp"
	"strings"
	"time"

	"cqlflow/runtime/config"
)

// sendMail trusts the system's certificates if roots is nil.
func sendMail(ctx context.Context, s *config.SMTP, roots *x509.CertPool, n *notice) error {
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return err
	}
	defer plain.Close()
	defer context.AfterFunc(ctx, func() { plain.Close() })()

	host, _, _ := net.SplitHostPort(s.Address) // it was checked when loaded
	connection, security := plain, &tls.Config{ServerName: host, RootCAs: roots}
	if s.Security == "tls" {
		connection = tls.Client(plain, security)
	}
	client, err := smtp.NewClient(connection, host)
	if err != nil {
		return err
	}
	if s.Security == "starttls" {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return errors.New("the server does not offer STARTTLS; set notify.smtp.security to none to send without it")
		}
		if err := client.StartTLS(security); err != nil {
			return err
		}
	}
	if s.Username != "" {
		if err := client.Auth(smtp.PlainAuth("", s.Username, string(s.Password), host)); err != nil {
			return fmt.Errorf("logging in as %s: %w", s.Username, err)
		}
	}
	return submitMail(client, s, n)
}

func submitMail(client *smtp.Client, s *config.SMTP, n *notice) error {
	if err := client.Mail(s.From.Address); err != nil {
		return fmt.Errorf("the sender %s: %w", s.From.Address, err)
	}
	for _, to := range s.To {
		if err := client.Rcpt(to.Address); err != nil {
			return fmt.Errorf("the recipient %s: %w", to.Address, err)
		}
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := data.Write(composeMail(s, n)); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the server has the message
	return nil
}

func composeMail(s *config.SMTP, n *notice) []byte {
	var recipients []string
	for _, to := range s.To {
		recipients = append(recipients, to.String())
	}
	var message bytes.Buffer
	for _, header := range [][2]string{
		{"From", s.From.String()},
		{"To", strings.Join(recipients, ",\r\n ")},
		{"Subject", mime.QEncoding.Encode("utf-8", n.headline())},
		{"Date", n.Time.Format(time.RFC1123Z)},
		{"Message-ID", "<" + rand.Text() + s.From.Address[strings.LastIndexByte(s.From.Address, '@'):] + ">"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&message, "%s: %s\r\n", header[0], header[1])
	}
	message.WriteString("\r\n")
	body := quotedprintable.NewWriter(&message)
	fmt.Fprintf(body, "%s.\n\n%s\n", n.headline(), n.Reason)
	body.Close()
	return message.Bytes()
}
