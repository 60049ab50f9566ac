class Account:
    def __init__(self, number: int) -> None:
        self.id = number
        self.balance = 0
        self.log: list[int] = []

    def deposit(self, amount: int) -> None:
        self.balance += amount
        if amount > 95:
            self.log.append(amount)


def main() -> None:
    accounts = [Account(i) for i in range(1000)]
    for i in range(2_000_000):
        accounts[i % 1000].deposit(i % 101)
    print(sum(account.balance + len(account.log) for account in accounts))


main()
