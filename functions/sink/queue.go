package sink

// A queue is first in, first out. The zero value is empty.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }
func (q *queue[T]) front() T { return q.items[q.head] }
func (q *queue[T]) back() T  { return q.items[len(q.items)-1] }

func (q *queue[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head >= q.len() {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) pop() T {
	item := q.front()
	clear(q.items[q.head : q.head+1])
	q.head++
	return item
}

func (q *queue[T]) popBack() {
	clear(q.items[len(q.items)-1:])
	q.items = q.items[:len(q.items)-1]
}
