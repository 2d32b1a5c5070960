from trainyard_trainers.movielens.pipeline import main

if __name__ == "__main__":
    main()
