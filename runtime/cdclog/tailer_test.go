package cdclog

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

func TestEachModeReadsAsFarAsItTrusts(t *testing.T) {
	for mode, want := range map[string][]string{"durable": {"synced"}, "early": {"synced", "marked"}, "immediate": {"synced", "marked", "whole"}} {
		withRig(t, func(r *rig) {
			r.Read = mode
			s := r.begin()
			s.write(orders.insert("synced")).sync().write(orders.insert("marked")).append(orders.insert("whole"))
			r.want(want...)
			s.write().sync()
			r.want([]string{"synced", "marked", "whole"}[len(want):]...)
			if !r.log.CaughtUp() {
				r.Error("it has not caught up")
			}
		})
	}
}

func TestDelayIsOnePoll(t *testing.T) {
	for mode, limit := range map[string]time.Duration{"early": 20 * time.Millisecond, "immediate": 10 * time.Millisecond} {
		withRig(t, func(r *rig) {
			r.Read = mode
			r.begin().write(orders.insert("a"))
			spare := r.segment(11)
			r.want("a")
			time.AfterFunc(time.Millisecond, func() { spare.write(orders.insert("b")) })
			began := time.Now()
			if entry, err := r.log.Next(r.Context()); err != nil || len(entry.Updates) != 1 || time.Since(began) > limit {
				r.Errorf("%s: got %+v, %v after %v", mode, entry, err, time.Since(began))
			}
		})
	}
}

func TestTheFirstChangeAfterALullIsNotMuchLater(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.begin()
		r.wantWithin(2 * lullTime)
		time.AfterFunc(time.Millisecond, func() { s.write(orders.insert("a")) })
		began := time.Now()
		if entry, err := r.log.Next(r.Context()); err != nil || len(entry.Updates) != 1 || time.Since(began) != 40*time.Millisecond {
			r.Errorf("got %+v, %v after %v", entry, err, time.Since(began))
		}
	})
}

func TestNothingIsSavedOrDeletedBeforeCommit(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("a"), orders.insert("b")).complete()
		r.segment(11).write(orders.insert("c"))
		r.want("a", "b", "c")
		r.open()
		r.wantFiles(10, 11)

		first, err := r.log.Next(r.Context())
		check(r.T, err)
		afterA := first.Position
		r.want("b", "c")
		r.log.Commit(afterA)
		r.open()
		r.wantFiles(10, 11)
		r.want("b", "c")
		r.commit()
		r.wantFiles(11)
		if stats := r.log.Stats(); stats.DeletedSegments != 1 || stats.Entries != 2 || stats.Position != r.last {
			r.Errorf("got %+v", stats)
		}
		r.open()
		r.want()
	})
}

func TestANewerSegmentDoesNotEndAnOlder(t *testing.T) {
	withRig(t, func(r *rig) {
		old, next := r.begin(), r.segment(11)
		r.segment(12)
		next.write(orders.insert("b"))
		old.write(orders.insert("a"))
		r.wantWithin(10*time.Second, "a", "b")
		r.commit()
		r.wantFiles(10, 11, 12)
		old.write(orders.insert("last")).complete()
		r.want("last")
		r.commit()
		r.wantFiles(11, 12)
	})
}

func TestALateLinkIsRead(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("a")).complete()
		r.want("a")
		r.commit()
		r.segment(11)
		r.open()
		r.segment(5).write(orders.insert("late")).complete()
		r.want("late")
	})
}

func TestSegmentsWithoutChangesMayVanish(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Read = "durable"
		open := r.begin()
		r.node.change(func() { r.node.down = true })
		open.write(orders.with("w").ddl("w")).release().unlink()
		unread := r.segment(11)
		r.segment(12)
		r.want("alter orders")
		r.commit()
		r.close()
		unread.unlink()
		r.node.change(func() { r.node.down = false })
		r.open()
		r.want()
		r.commit()
		if left := r.log.ledger.expected(); len(left) != 1 {
			r.Errorf("it still expects %v", left)
		}
	})
}

func TestStrandedSegmentsAreReadAndDeleted(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Read = "durable"
		last, spare := r.begin(), r.segment(11)
		last.write(orders.insert("a")).sync().write(orders.insert("b")).release()
		spare.release()
		r.want("a")
		r.commit()
		r.wantFiles(10, 11) // as in a copy that will be brought up to date
		r.segment(20).write(orders.insert("c")).sync()
		r.segment(21)
		r.want("b", "c")
		r.commit()
		r.wantFiles(20, 21)
	})
}

func TestACopyMayBeBroughtUpToDate(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("a")).sync().release()
		r.want("a")
		newer := newLiveSegment(r.T, r.TempDir(), r.commitLog, 10, "{}").write(orders.insert("a")).write(orders.insert("b")).release()
		check(r.T, os.Rename(newer.path(), filepath.Join(r.Directory, newer.String())))
		newer.raw = r.Directory
		newer.complete()
		r.want("b")
	})
}

func TestAfterACrashNothingRepeatsAndATornTailIsAnEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		finished := r.begin().write(orders.insert("a")).complete()
		torn := r.segment(11).write(orders.insert("b")).sync()
		r.want("a", "b")
		r.commit()
		r.wantFiles(11)
		r.close()
		torn.write(orders.insert("c"), orders.insert("torn")).put(torn.marker-6, []byte("junk"))
		torn.replay()
		finished.link().replay()
		r.segment(20).write(orders.insert("d"))
		r.open()
		r.want("c", "d")
		r.commit()
		r.wantFiles(20)
		r.wantLogged("unfinished write", 1)
		_, err := os.Stat(filepath.Join(r.StateDirectory, "damaged", torn.String()))
		check(r.T, err)
	})
}

func TestDamagePastTheIndexIsNoTornTail(t *testing.T) {
	for name, leave := range map[string]func(*liveSegment) *liveSegment{
		"crash-completed": (*liveSegment).replay,
		"stranded":        (*liveSegment).release,
		"in use":          func(s *liveSegment) *liveSegment { return s },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				s := r.begin().write(orders.insert("a"))
				at := s.end
				s.write(orders.insert("bad")).write(orders.insert("b")).put(at+12, []byte("junk"))
				leave(s)
				r.segment(11)
				r.segment(12)
				r.open()
				_ = r.wantDamage("checksum", "a")
				r.commit()
				r.wantFiles(10, 11, 12)
				r.SkipDamage = true
				r.open()
				r.want("b")
			})
		})
	}
}

func TestDamageStopsOrIsSetAside(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.begin().write(orders.insert("a"))
		at := s.end
		s.write(orders.insert("bad")).put(at+12, []byte("junk"))
		s.sync().write(orders.insert("b"))
		time.Sleep(time.Second)
		if damage := r.wantDamage("checksum", "a"); damage.Segment != s.path() || damage.Offset != at || r.log.Stats().Damaged != 1 {
			r.Errorf("got %v, want offset %d", damage, at)
		}
		r.commit()
		r.SkipDamage = true
		r.open()
		r.want("b")
		r.commit()
		r.open()
		s.complete()
		r.want()
		r.commit()
		r.wantFiles()
		if info, err := os.Stat(filepath.Join(r.StateDirectory, "damaged", s.String())); err != nil || info.Size() != segmentSize {
			r.Errorf("the copy: %v", err)
		}
	})
}

func TestAMissingSegmentStopsOrIsSkipped(t *testing.T) {
	for name, lose := range map[string]func(r *rig, s *liveSegment){
		"index without log": func(r *rig, s *liveSegment) {
			r.close()
			s.complete().unlink()
		},
		"seen only while the reader was held up": func(r *rig, s *liveSegment) {
			s.complete()
			time.Sleep(2 * time.Second)
			r.close()
			s.unlink()
			check(r.T, os.Remove(filepath.Join(r.Directory, s.IndexName())))
		},
		"overflow": func(r *rig, s *liveSegment) {
			time.Sleep(2 * time.Second)
			r.close()
			s.unlink()
			r.node.info = NodeInfo{HostID: "one", DropsSegments: true, TotalSpace: 3 * segmentSize, SegmentSize: segmentSize}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.begin()
				lose(r, r.segment(11).write(orders.insert("lost")))
				r.segment(12).write(orders.insert("a"))
				r.open()
				if damage := r.wantDamage("CommitLog-7-11.log"); !damage.Missing || r.log.Stats().Missing != 1 {
					r.Errorf("got %v", damage)
				}
				r.SkipDamage = true
				r.open()
				r.want("a")
				r.commit()
				r.wantFiles(10, 12)
				r.SkipDamage = false
				r.open()
				r.want()
			})
		})
	}
}

func TestAnEncryptedSegmentIsRefusedAndKept(t *testing.T) {
	withRig(t, func(r *rig) {
		r.SkipDamage = true
		r.begin()
		newLiveSegment(r.T, r.Directory, r.commitLog, 11, `{"encCipher":"AES"}`).complete()
		_, err := r.read(time.Second)
		if _, ok := errors.AsType[*commitlog.UnsupportedError](err); !ok {
			r.Errorf("got %v", err)
		}
		r.commit()
		r.wantFiles(10, 11)
	})
}

func TestPolicyNoneStartsAtTheEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("old")).complete()
		active := r.segment(11).write(orders.insert("recent"))
		r.segment(12)
		r.FailoverPolicy = "NONE"
		r.open()
		r.FailoverPolicy = "BACKLOG"
		r.open()
		active.write(orders.insert("new"))
		r.want("new")
		r.commit()
		r.wantFiles(11, 12)
	})
}

func TestPeekLeavesNoTraceBesideASource(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("old")).complete()
		active := r.segment(11).write(orders.insert("recent"))
		running := r.log
		defer func() { check(r.T, running.Close()) }()
		r.log, r.Peek, r.StateDirectory = nil, true, ""
		r.open()
		r.want("create orders", "old", "recent")
		r.commit()
		r.FailoverPolicy = "NONE"
		r.open()
		active.write(orders.insert("new"))
		r.want("new")
		r.commit()
		r.wantFiles(10, 11)
	})
}

func TestAFillingDirectoryIsReportedWhileNothingIsRead(t *testing.T) {
	withRig(t, func(r *rig) {
		r.node.info.TotalSpace = 6 * segmentSize
		r.begin()
		r.segment(11)
		time.Sleep(5 * time.Second)
		r.wantLogged("half full", 0)
		r.segment(12)
		time.Sleep(5 * time.Second)
		r.wantLogged("half full", 1)
		// Two segments came in some 12 s, and there is room for three more.
		if s := r.log.Stats(); s.Segments != 3 || s.UsedBytes != 3*segmentSize || s.TimeLeft < 15*time.Second || s.TimeLeft > 20*time.Second {
			r.Errorf("got %+v", s)
		}
	})
}

func TestAFailedSaveDeletesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("a")).complete()
		obstacle := filepath.Join(r.StateDirectory, "positions.new")
		check(r.T, os.Mkdir(obstacle, 0o700))
		r.want("a")
		r.commit()
		r.wantFiles(10)
		r.wantLogged("saving the position", 1)
		check(r.T, os.Remove(obstacle))
		r.commit()
		r.wantFiles()
	})
}

func TestTheRecordOfFinishedSegmentsIsBounded(t *testing.T) {
	l := &ledger{positions: positions{Segments: map[int64]record{}}, ending: map[int64]bool{}}
	l.learn(commitlog.Segment{Version: 7, ID: 1}, func(*record) {})
	const newest = finishedKept + 50
	for id := int64(2); id <= newest; id++ {
		l.note(mark{uint64(id), commitlog.Segment{Version: 7, ID: id}, 100, finished})
		l.disposed(id)
	}
	l.commit(source.Position{Serial: newest})
	saved := l.settle().positions.Segments
	if len(saved) != finishedKept+1 || saved[1].Version != 7 || !saved[newest].Finished {
		t.Errorf("%d records, from %v to %v", len(saved), saved[1], saved[newest])
	}
}

func TestASegmentIsMissedOnceItHasShownAChange(t *testing.T) {
	for _, underCDC := range []bool{true, false} {
		withRig(t, func(r *rig) {
			s, writer := r.begin(), orders
			if !underCDC {
				writer.time--
			}
			s.write(writer.insert("a"))
			r.segment(11)
			r.want("a")
			r.commit()
			r.close()
			s.unlink()
			if r.open(); underCDC {
				_ = r.wantDamage("deleted before it was read")
			} else {
				r.want()
			}
		})
	}
}

func TestDurableHasNotCaughtUpWhileChangesAwaitTheSync(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Read = "durable"
		r.node.has(orders, foreign)
		s := r.begin()
		wantCaughtUp := func(want bool, span time.Duration, lines ...string) {
			r.Helper()
			if r.wantWithin(span, lines...); r.log.CaughtUp() != want {
				r.Fatalf("CaughtUp is not %t", want)
			}
		}
		s.write(orders.insert("a"))
		wantCaughtUp(false, defaultSyncPeriod)
		s.sync().write(foreign.insert("other"))
		wantCaughtUp(true, time.Second, "a")
		s.write(orders.insert("never synced"))
		wantCaughtUp(false, time.Second)
		wantCaughtUp(true, 3*defaultSyncPeriod)
	})
}
