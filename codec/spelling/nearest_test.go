package spelling

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"orders", "order_lines", "Customers", "id"}
	for name, want := range map[string]string{
		"ORDERS": "orders", "oders": "orders", "orderlines": "order_lines", "customer": "Customers", "invoices": "",
		"ix": "id", "n": "", "": "",
	} {
		if got := Nearest(name, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
