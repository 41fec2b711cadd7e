"""Whatever some callers take, there is some left for another."""

import asyncio
import random

from threadkeep.scheduling.shares import Caller, Shares

ANN, ANNS_OTHER_KEY, BOB, EVE = Caller("a", "1"), Caller("a", "2"), Caller("b", "3"), Caller("e", "4")


def takes(shares, who):
    return sum(shares.try_take(who) for _ in range(1_000))


def test_a_key_leaves_some_to_its_tenant_and_a_tenant_to_the_others():
    shares = Shares(300)
    assert [takes(shares, who) for who in (ANN, ANNS_OTHER_KEY, BOB, EVE)] == [200, 40, 40, 13]


def test_many_keys_give_a_tenant_no_more():
    shares = Shares(100)
    assert sum(takes(shares, Caller("a", str(key))) for key in range(100)) == 80


def test_without_keys_the_one_caller_gets_all_and_alone_anything_fits():
    assert takes(Shares(10), None) == 10
    assert Shares(10).try_take(ANN, 50)


def test_small_requests_cannot_keep_a_large_one_out():
    async def run():
        shares = Shares(48)
        for _ in range(30):
            assert shares.try_take(ANN)
        large = asyncio.create_task(shares.take(BOB, 32))
        await asyncio.sleep(0)
        for _ in range(14):
            shares.give_back(ANN)
            assert not shares.try_take(ANN)
        await asyncio.wait_for(large, 10)

    asyncio.run(run())


def test_every_waiter_is_served_and_nothing_is_lost_when_some_are_cancelled():
    async def run(chance):
        shares, held = Shares(12), []

        async def use(who, amount):
            await shares.take(who, amount)
            held.append(amount)
            try:
                assert sum(held) <= 12
                for _ in range(chance.randrange(4)):
                    await asyncio.sleep(0)
            finally:
                held.remove(amount)
                shares.give_back(who, amount)

        callers = [ANN, ANNS_OTHER_KEY, BOB, None]
        tasks = [asyncio.create_task(use(chance.choice(callers), chance.randint(1, 9))) for _ in range(60)]
        for task in chance.sample(tasks, 30):
            await asyncio.sleep(0)
            task.cancel()
        ends = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 10)
        assert all(end is None or isinstance(end, asyncio.CancelledError) for end in ends)
        assert takes(shares, None) == 12

    for seed in range(50):
        asyncio.run(run(random.Random(seed)))
